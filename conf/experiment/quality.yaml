# @package _global_
# Which gives the lowest inertia in a given time: restarts, breathing k-means or refine?
# It needs the extras `fast` and `peers`.
backends: [refine, fast, sklearn, bkmeans]
dataset:
  - {name: digits, kind: bundled, which: digits, scale: false, k: 50}
time_budget: [0.1, 0.2, 0.4, 0.8, 1.6]
threads: 1
seeds: 6
