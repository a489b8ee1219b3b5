# Three dense clusters of 2,000 points, and five sparse ones of 100.
kind: blobs
n_samples: [2000, 2000, 2000, 100, 100, 100, 100, 100]
centers: [[0, 0], [4, 3], [7, -1], [30, 6], [33, -5], [39, 1], [46, 7], [47, -5]]
std: [0.4, 0.4, 0.4, 1, 1, 1, 1, 1]
