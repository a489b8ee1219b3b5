# Eight wide clusters that overlap.
kind: blobs
n_samples: 2000
centers: 8
n_features: 2
std: 2.0
