# @package _global_
# Does ARI peak at the true k of the default blobs?
k: 1..20
seeds: 50
