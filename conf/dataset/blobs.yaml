# Three close clusters and a distant one, in two dimensions.
kind: blobs
n_samples: 1000
centers: [[1, 1], [2, 2], [1, 2], [10, 20]]
n_features: null  # applies if centers is a number of random centers
std: 0.5
seed: 0
dtype: float64
