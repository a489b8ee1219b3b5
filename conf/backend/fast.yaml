# Lloyd's algorithm in Numba, with exact results.
target: kbench.implementations.fast.fit
lloyd: true
extra: fast
lends: kbench.implementations.fast.acceleration  # faster predict for kbench.KMeans
distances: [euclidean, cosine]
sparse: true
