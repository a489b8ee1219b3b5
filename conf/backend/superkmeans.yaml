# SuperKMeans, for high-dimensional vectors. It takes no initial centers, so it needs init=native.
target: kbench.implementations.super_kmeans.fit
options:
  hierarchical: false
  quantizer: f32  # or sq8, lvq4, rabitq
  sampling_fraction: 1.0  # The library's default is 0.3, or 1.0 if hierarchical.
  max_points_per_cluster: 256  # It applies only if sampling_fraction is below 1.
  tol: 1.0e-4  # its own: an absolute shift of the centers, or a relative decrease of the inertia
ignores: [tol, dtype, weights]
extra: peers
