# @package _global_
# Do n_init and the init matter on the default blobs, at the true k and at scikit-learn's default?
backends: [sklearn]
dataset:
  - {name: blobs k4, k: 4, centers: [[1, 1], [2, 2], [1, 2], [10, 20]]}
  - {name: blobs k8, k: 8, centers: [[1, 1], [2, 2], [1, 2], [10, 20]]}
n_init: 1..49
init: [k-means++, random]
seeds: 100
