# @package _global_
# The speed experiment on other shapes and on real data, with one thread and with two.
defaults: [speed]
dataset:
  - wine
  - digits
  - unbalanced
  - {name: uniform 7k x 7 k3, kind: uniform, n_samples: 7000, n_features: 7, k: 3}
  - {name: blobs 300k x 1 k12, n_samples: 300000, n_features: 1, centers: 12, std: 0.5}
  - {name: blobs 400k x 11 k2, n_samples: 400000, n_features: 11, centers: 2, std: 6.0, dtype: float32}
  - {name: uniform 15k x 12 k700, kind: uniform, n_samples: 15000, n_features: 12, k: 700, dtype: float32}
  - {name: blobs 40k x 60 k25, n_samples: 40000, n_features: 60, centers: 25, std: 15.0}
  - {name: uniform 12k x 384 k40, kind: uniform, n_samples: 12000, n_features: 384, k: 40, dtype: float32}
  - {name: blobs 3k x 2000 k6, n_samples: 3000, n_features: 2000, centers: 6, std: 2.0, dtype: float32}
threads: [1, 2]
seeds: 5
