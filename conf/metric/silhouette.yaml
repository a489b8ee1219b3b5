# The mean silhouette of a sample. It is always computed if there are no true labels.
target: kbench.metrics.builtin.compute_silhouette
greater_is_better: true
