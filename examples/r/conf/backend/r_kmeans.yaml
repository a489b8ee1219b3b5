# R's kmeans, which has no tol.
command: [Rscript, --vanilla, kmeans.R, "{data}", "{centers}", "{output}", "{max_iter}", "{algorithm}"]
options:
  algorithm: Hartigan-Wong  # or Lloyd, MacQueen
ignores: [threads, dtype]
