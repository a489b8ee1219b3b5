# @package _global_
# The fast backend against its peers, on eight shapes. Needs the extras fast and peers.
backends: [fast, sklearn, sklearnex, faiss]
dataset:
  - {name: blobs 1k x 2 k8, n_samples: 1000, n_features: 2, centers: 8, std: 0.5}
  - {name: blobs 100k x 2 k100, n_samples: 100000, n_features: 2, centers: 100, std: 0.5}
  - {name: uniform 1M x 3 k16, kind: uniform, n_samples: 1000000, n_features: 3, k: 16, dtype: float32}
  - {name: blobs 200k x 16 k64, n_samples: 200000, n_features: 16, centers: 64, std: 2.0, dtype: float32}
  - {name: uniform 100k x 32 k32, kind: uniform, n_samples: 100000, n_features: 32, k: 32}
  - {name: blobs 100k x 128 k256, n_samples: 100000, n_features: 128, centers: 256, std: 2.0, dtype: float32}
  - {name: uniform 50k x 128 k256, kind: uniform, n_samples: 50000, n_features: 128, k: 256, dtype: float32}
  - {name: blobs 20k x 768 k100, n_samples: 20000, n_features: 768, centers: 100, std: 2.0, dtype: float32}
init: random
n_init: 1
max_iter: 50
tol: 0
match_iterations: fast  # faiss skips the extra iteration in which it detects convergence
threads: 2
seeds: 10
