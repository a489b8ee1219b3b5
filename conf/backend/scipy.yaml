# SciPy's kmeans2, which always runs max_iter iterations.
target: kbench.implementations.scipy_kmeans.fit
ignores: [tol]
