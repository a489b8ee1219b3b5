# Approximates k-means++ with Markov chains, after one pass over the data.
target: kbench.initializers.afk_mc2.draw_centers
options:
  chain_length: 200
