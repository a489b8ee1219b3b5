# @package _global_
# The numpy backend against scikit-learn, on one thread.
backends: [numpy, sklearn]
dataset:
  - {name: 1k x 2 k8, n_samples: 1000, n_features: 2, centers: 8, std: 1.0}
  - {name: 5k x 50 k5, n_samples: 5000, n_features: 50, centers: 5, std: 8.0}
  - {name: 10k x 400 k20, n_samples: 10000, n_features: 400, centers: 20, std: 8.0}
  - {name: 20k x 100 k150, n_samples: 20000, n_features: 100, centers: 150, std: 4.0, dtype: float32}
  - {name: 30k x 5 k150, n_samples: 30000, n_features: 5, centers: 150, std: 1.0}
  - {name: 50k x 20 k50, n_samples: 50000, n_features: 20, centers: 50, std: 2.0, dtype: float32}
  - {name: 100k x 8 k10, kind: uniform, n_samples: 100000, n_features: 8, k: 10}
  - {name: 300k x 2 k20, n_samples: 300000, n_features: 2, centers: 20, std: 1.0}
init: random
n_init: 1
max_iter: 30
