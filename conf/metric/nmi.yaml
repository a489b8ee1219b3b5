# Normalized mutual information with the true labels.
target: kbench.metrics.builtin.compute_normalized_mutual_information
greater_is_better: true
