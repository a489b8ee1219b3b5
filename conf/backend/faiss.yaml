# faiss, by default on all rows. It has no tol, and stops when its objective is unchanged.
target: kbench.implementations.faiss_kmeans.fit
options:
  max_points_per_centroid: null  # If set, it trains on k times this many rows. faiss's default is 256.
  use_faster_subsampling: false  # Draws that sample with replacement.
ignores: [tol, dtype]
extra: peers
distances: [euclidean, cosine]
