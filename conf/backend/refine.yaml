# A search for the lowest inertia, with `fast` as its Lloyd step.
target: kbench.implementations.refine.fit
options:
  rounds: null  # search rounds; null is one, or as many as fit into time_budget
extra: fast
lends: kbench.implementations.fast.acceleration  # faster predict for kbench.KMeans
distances: [euclidean, cosine]
sparse: true
anytime: true
