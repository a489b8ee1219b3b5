# The defaults. docs/settings.md describes each setting.
defaults:
  - dataset: blobs
  - _self_

backends: [numpy, bbox, sklearn]
backend: {}

k: null  # the number of true classes
n_init: 10
time_budget: null  # seconds; replaces n_init
init: k-means++
init_rows: null
init_centers: null
seeds: 5
max_iter: 300
tol: 1.0e-4
distance: euclidean  # or cosine
match_iterations: null
metrics: []

threads: 1
workers: 1
scheduler: null
timeout: 600

output_dir: null  # a new directory under reports/<experiment>/
figure_formats: [png, svg, pdf]
track: true
experiment_name: null  # MLFLOW_EXPERIMENT_NAME, or else the experiment's name
share_points: false
