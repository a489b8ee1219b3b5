# Sixteen clusters in 128 dimensions.
kind: blobs
n_samples: 4000
centers: 16
n_features: 128
std: 12.0
