# scikit-learn's MiniBatchKMeans, in which max_iter counts passes over the data.
target: sklearn.cluster.MiniBatchKMeans
options:  # Every other parameter of the class is an option too.
  batch_size: 1024
  tol: 0.0  # Its default. It would limit the shift of one batch, not that of one pass.
  max_no_improvement: 10  # It stops after this many batches that do not lower the inertia.
ignores: [tol]
sparse: true
