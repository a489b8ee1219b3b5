# @package _global_
# One fit with the usual defaults, and a scatter plot of each backend's clusters.
k: 8
