# @package _global_
# Exact Lloyd against three approximations. Needs dataset.path, and the extras fast and peers.
backends: [fast, minibatch, faiss, superkmeans]
backend:
  faiss: {max_points_per_centroid: 256}  # faiss's own default
  superkmeans: {sampling_fraction: 0.3}  # SuperKMeans' own default
dataset: {kind: file, holdout: 0.1}
k: 64
init: native  # SuperKMeans takes no initial centers.
n_init: 1
max_iter: 25  # faiss's own default
match_iterations: fast  # The others ignore tol, and are ranked on time only under this cap.
seeds: 10
