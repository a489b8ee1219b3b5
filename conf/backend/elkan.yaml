# scikit-learn's KMeans with Elkan's triangle-inequality bounds.
target: kbench.implementations.sklearn_kmeans.fit
options:
  algorithm: elkan
lloyd: true
sparse: true
