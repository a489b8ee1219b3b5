# The adjusted Rand index. It is always computed if there are true labels.
target: kbench.metrics.builtin.compute_adjusted_rand_index
greater_is_better: true
