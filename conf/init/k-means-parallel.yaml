# k-means||: oversamples in a few passes, then reduces the sample with k-means++.
target: kbench.initializers.kmeans_parallel.draw_centers
options:
  oversampling_factor: 2.0  # the expected sample size of a round, as a multiple of k
  round_count: 5
