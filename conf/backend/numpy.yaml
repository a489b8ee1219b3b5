# Lloyd's algorithm in NumPy, and the reference for `kbench verify`.
target: kbench.implementations.lloyd.fit
lloyd: true
sparse: true
distances: [euclidean, cosine]
