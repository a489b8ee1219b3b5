# @package _global_
# How do time and peak memory grow with the number of rows? The data has no clusters, so that
# every fit runs all max_iter iterations.
backends: [numpy, sklearn]
dataset: {kind: uniform, n_features: 16, k: 16}
dataset.n_samples: choice(3000,10000,30000,100000,300000)
init: random
n_init: 1
max_iter: 10
tol: 0
