# scikit-learn's KMeans.
target: kbench.implementations.sklearn_kmeans.fit
options:
  algorithm: lloyd  # or elkan
lloyd: true
sparse: true
