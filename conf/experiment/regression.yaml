# @package _global_
# What `kbench check` runs. Restarts, a tolerance and k-means++ would each hide regressions.
# The data are continuous, since correct implementations may break exact ties differently.
dataset:
  - {name: plane, kind: blobs, n_samples: 4000, centers: 12, n_features: 2, std: 1.5, seed: 1}
  - {name: crowd, kind: blobs, n_samples: 3000, centers: 24, n_features: 8, std: 4.0, seed: 2}
  - {name: wide, kind: blobs, n_samples: 2000, centers: 8, n_features: 48, std: 14.0, seed: 3}
init: random
n_init: 1
tol: 0
seeds: 20
timeout: 120
