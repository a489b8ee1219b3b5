# Fifty clusters of 60 points. The seed gives well-separated centers.
kind: blobs
n_samples: 3000
centers: 50
n_features: 2
std: 0.2
seed: 9984
