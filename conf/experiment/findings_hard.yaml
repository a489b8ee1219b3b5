# @package _global_
# Do n_init and the init matter with many clusters, or with clusters of very different sizes?
backends: [sklearn]
dataset: [many_clusters, unbalanced]
n_init: [1, 2, 3, 5, 10, 20, 50]
init: [k-means++, random]
metrics: [centroid_index]
seeds: 50
