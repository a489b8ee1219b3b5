# @package _global_
# How does the bounding-box center compare with the mean, with and without outliers?
backends: [numpy, bbox]
dataset:
  - blobs
  - {name: blobs with outliers, outliers: 0.01}
  - {name: apart, centers: [[0, 0], [0, 5], [5, 0], [5, 5]]}
  - {name: apart with outliers, centers: [[0, 0], [0, 5], [5, 0], [5, 5]], outliers: 0.01}
seeds: 100
