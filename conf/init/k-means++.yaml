# Greedy k-means++, as in scikit-learn.
target: kbench.initializers.strategies.kmeans_plusplus
