# The Extension for scikit-learn (x86-64 only).
target: kbench.implementations.sklearnex_kmeans.fit
lloyd: true
extra: peers
