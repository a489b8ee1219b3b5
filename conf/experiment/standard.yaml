# @package _global_
# Fourteen varied datasets, six real and eight generated. Needs no download.
dataset:
  - iris
  - {name: wine, kind: bundled, which: wine, scale: true}
  - {name: breast_cancer, kind: bundled, which: breast_cancer, scale: true}
  - digits
  - {name: china pixels, kind: bundled, which: china, sample: 5000, k: 16}
  - {name: flower pixels, kind: bundled, which: flower, sample: 3000, k: 32}
  - blobs
  - overlapping
  - unbalanced
  - many_clusters
  - high_dimensional
  - {name: outliers, n_samples: 2000, centers: 10, n_features: 5, std: 1.0, outliers: 0.02}
  - {name: unequal spread, n_samples: 2000, centers: 5, n_features: 3, std: [0.2, 0.5, 1, 2, 4]}
  - {name: uniform 8-D, kind: uniform, n_samples: 2000, n_features: 8, k: 20}
backends: [numpy, sklearn]
init: [k-means++, random]
n_init: 3
