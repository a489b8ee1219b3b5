dataset:
- name: blobs
  kind: blobs
  k: null
  n_samples: 12
  centers:
  - - 1.0
    - 1.0
  - - 2.0
    - 2.0
  - - 1.0
    - 2.0
  - - 10.0
    - 20.0
  n_features: null
  std: 0.5
  outliers: 0.0
  outlier_scale: 10.0
  seed: 0
  dtype: float64
backends:
- numpy
- crashy.fit
backend:
  numpy: {}
  crashy.fit: {}
k:
- 3
n_init:
- 1
- 2
init:
- k-means++
init_rows: null
init_centers: null
seeds: 2
max_iter: 300
tol: 0.0001
match_iterations: null
metrics:
- centroid_index
- nmi
- silhouette
threads:
- 1
workers: 1
scheduler: null
timeout: 600.0
output_dir: fx
figure_formats:
- png
track: false
share_points: false
