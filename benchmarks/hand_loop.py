"""The loop that kbench replaces: the n_init sweep by hand, with scikit-learn and MLflow."""

import time

import mlflow
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

X, y = make_blobs(1000, centers=[[1, 1], [2, 2], [1, 2], [10, 20]], cluster_std=0.5, random_state=0)
mlflow.set_tracking_uri("sqlite:///mlflow.db")
mlflow.set_experiment("n_init_sweep")
for init in ("k-means++", "random"):
    for n_init in range(1, 50):
        for seed in range(5):
            with mlflow.start_run():
                start_time = time.perf_counter()
                model = KMeans(8, init=init, n_init=n_init, random_state=seed).fit(X)
                fit_seconds = time.perf_counter() - start_time
                mlflow.log_params({"k": 8, "init": init, "n_init": n_init, "seed": seed})
                mlflow.log_metrics(
                    {
                        "ari": adjusted_rand_score(y, model.labels_),
                        "inertia": model.inertia_,
                        "n_iter": model.n_iter_,
                        "time_s": fit_seconds,
                    }
                )
