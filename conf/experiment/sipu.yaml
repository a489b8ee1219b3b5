# @package _global_
# The ten standard SIPU sets, with their labels, k and best known inertia. Downloads 1.6 MB once.
dataset: [s1, s2, s3, s4, a1, a2, a3, unbalance, birch1, birch2]
backends: [sklearn]
init: [k-means++, random]
n_init: 1  # as in the published success rates
tol: 0  # the published figures are at convergence
metrics: [centroid_index]
seeds: 10
