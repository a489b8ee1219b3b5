# @package _global_
# How fast does the inertia fall, by iteration and by time? max_iter=0 is the initial centers.
backends: [numpy, sklearn]
dataset:
  - {name: overlapping blobs, n_samples: 8000, n_features: 16, centers: 32, std: 6.0}
init: [k-means++, random]
n_init: 1
max_iter: [0, 1, 2, 3, 5, 8, 13, 20, 40, 100]
tol: 0
