# Points distributed uniformly in the unit cube, with no clusters and no labels.
kind: uniform
n_samples: 10000
n_features: 2
seed: 0
dtype: float64
