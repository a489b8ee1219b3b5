# The number of misplaced centers. It also gives the column success.
target: kbench.metrics.builtin.count_misplaced_centers
greater_is_better: false
