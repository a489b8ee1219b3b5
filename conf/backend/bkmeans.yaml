# Breathing k-means, which adds and removes centers between runs of Lloyd's algorithm.
target: kbench.implementations.breathing_kmeans.fit
options:
  m: 5  # the number of centers that the first cycle adds and removes
extra: peers
