import pytest

PLUGIN_SOURCE = """
    import os
    import time

    import numpy as np

    import kbench


    def draw(X, n_clusters, random_state, offset: float = 0.5):
        with open(os.environ.get("DRAW_LOG", os.devnull), "a") as log:
            log.write("call\\n")
        return X[random_state.choice(len(X), n_clusters, replace=False)] + offset


    def purity(labels_true, labels):
        counts = [np.bincount(labels_true[labels == label]).max() for label in set(labels)]
        return sum(counts) / len(labels)


    def center_sum(centers, factor=1):
        return factor * centers.sum()


    def fail(X, n_clusters=None, random_state=None, mode=""):
        if mode == "raises":
            raise ValueError("on purpose")
        if mode == "crashes":
            os._exit(7)
        if mode == "hangs":
            time.sleep(600)
        if mode == "writes":
            X[0] = 0
        return "nonsense"


    def fit(X, task):
        return kbench.Fit(task.centers, 1, extra={"distance count": len(X) * task.k})


    def takes_one(points):
        return 0
"""


@pytest.fixture
def plugin_file(write_file):
    return write_file("mine.py", PLUGIN_SOURCE)
