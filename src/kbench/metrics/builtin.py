"""The built-in metrics other than inertia. They are computed outside the timed call."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np

from kbench.contract import Array, Unsupported
from kbench.core.assignment import compute_labels_and_inertia
from kbench.core.matrix import Matrix, is_sparse
from kbench.core.objectives import prepare_centers, prepare_rows
from kbench.core.sampling import sample_row_indices
from kbench.metrics.loader import BUILTIN_TARGETS, Metric, MetricSpec, load_metric

MAX_SILHOUETTE_ROWS = 2000


def compute_metrics(
    X: Matrix,
    y: Array | None,
    centers: Array,
    labels: Array,
    requested_metrics: Collection[str],
    distance: str = "euclidean",
) -> dict[str, float | None]:
    """Return the built-in `requested_metrics` by name, and ARI or, without `y`, the silhouette."""
    scores: dict[str, float | None] = {}
    default_name = "silhouette" if y is None else "ari"
    for name in dict.fromkeys([default_name, *requested_metrics]):
        metric = _load_builtin_metric(name, distance)
        if y is not None or not metric.needs_true_labels:
            scores[name] = metric.compute_score(X, y, centers, labels)
    if "centroid_index" in scores:
        scores["success"] = int(scores["centroid_index"] == 0)
    return scores


@cache
def _load_builtin_metric(name: str, distance: str) -> Metric:
    metric = load_metric(MetricSpec(name, BUILTIN_TARGETS[name]))
    uses_distance = "X" in metric.argument_names
    return replace(metric, options={"distance": distance}) if uses_distance else metric


def compute_normalized_mutual_information(labels_true: Array, labels: Array) -> float:
    from sklearn.metrics import normalized_mutual_info_score

    return float(normalized_mutual_info_score(labels_true, labels))


def count_misplaced_centers(
    X: Matrix, labels_true: Array, centers: Array, distance: str = "euclidean"
) -> int:
    """Return the centroid index of `centers`, with the class means as the true centers."""
    true_centers = prepare_centers(compute_class_means(X, labels_true), distance)
    return compute_centroid_index(prepare_centers(centers, distance), true_centers)


def compute_class_means(X: Matrix, y: Array) -> Array:
    """Return the mean of the rows of each class that occurs in `y`."""
    if is_sparse(X):
        from scipy.sparse import csr_array

        membership = csr_array((np.ones(len(y)), (y, np.arange(len(y)))))
        class_sums = (membership @ X).toarray()
    else:
        class_sums = np.stack([np.bincount(y, column) for column in X.T], axis=1)
    class_sizes = np.bincount(y)
    is_present = class_sizes > 0
    class_means: Array = class_sums[is_present] / class_sizes[is_present, None]
    return class_means


def compute_centroid_index(centers: Array, true_centers: Array) -> int:
    """Return the number of misplaced centers (Fränti, Rezaei and Zhao, 2014). Zero is a success."""
    return max(_count_orphans(centers, true_centers), _count_orphans(true_centers, centers))


def _count_orphans(source_centers: Array, target_centers: Array) -> int:
    """Count the `target_centers` that are not the nearest to any of `source_centers`."""
    nearest_indices, _ = compute_labels_and_inertia(source_centers, target_centers)
    return len(target_centers) - len(np.unique(nearest_indices))


def compute_adjusted_rand_index(labels_true: Array, labels: Array) -> float:
    """Return the ARI (Hubert and Arabie, 1985) of two arrays of non-negative integer labels.

    The pair counts are exact integers. scikit-learn's function gives the same float, but its
    import takes a second, and its input checks take longer than a small fit.
    """
    y = labels_true
    cell_indices = y.astype(np.int64) * (int(labels.max()) + 1) + labels
    both_pairs, class_pairs, cluster_pairs = map(_count_equal_pairs, (cell_indices, y, labels))
    if both_pairs == class_pairs == cluster_pairs:
        return 1.0
    all_pairs = len(y) * (len(y) - 1)
    chance_term = class_pairs * cluster_pairs
    numerator = all_pairs * both_pairs - chance_term
    denominator = all_pairs * (class_pairs + cluster_pairs) - 2 * chance_term
    return 2.0 * numerator / denominator


def _count_equal_pairs(values: Array) -> int:
    """Count the ordered pairs of different rows that have the same value."""
    counts = np.unique(values, return_counts=True)[1]
    return int(counts @ (counts - 1))


def compute_silhouette(X: Matrix, labels: Array, distance: str = "euclidean") -> float:
    """Return the mean silhouette of at most `MAX_SILHOUETTE_ROWS` rows (Rousseeuw, 1987).

    scikit-learn's function agrees to rounding, but its import takes longer than a small sweep.
    """
    row_indices = sample_row_indices(X.shape[0], MAX_SILHOUETTE_ROWS)
    sample_labels = labels[row_indices]
    _, cluster_indices, sizes = np.unique(sample_labels, return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(row_indices):
        raise Unsupported("the silhouette needs 2 to n - 1 clusters")
    order = np.argsort(cluster_indices, kind="stable")
    distances = _compute_pairwise_distances(X[row_indices[order]], distance)
    distance_sums = np.add.reduceat(distances, np.cumsum(sizes) - sizes, axis=1)
    own_clusters = np.arange(len(order)), cluster_indices[order]
    neighbor_counts = sizes[cluster_indices[order]] - 1
    own_means = distance_sums[own_clusters] / np.maximum(neighbor_counts, 1)
    distance_sums[own_clusters] = np.inf
    nearest_means = (distance_sums / sizes).min(axis=1)
    scales = np.maximum(own_means, nearest_means)
    is_defined = (neighbor_counts > 0) & (scales > 0)  # Any other row has the silhouette 0.
    return float(((nearest_means - own_means)[is_defined] / scales[is_defined]).sum() / len(order))


def _compute_pairwise_distances(rows: Matrix, distance: str) -> Array:
    """Return the Euclidean distance or, under ``cosine``, 1 - cos between all `rows`."""
    rows = prepare_rows(rows.astype(np.float64), distance)
    if not is_sparse(rows):
        rows -= rows.mean(axis=0)  # The expanded square loses precision far from the origin.
    products = rows @ rows.T
    distances: Array = products.toarray() if is_sparse(products) else products
    squared_norms = distances.diagonal().copy()
    distances *= -2
    distances += squared_norms
    distances += squared_norms[:, None]
    np.maximum(distances, 0, out=distances)
    return distances / 2 if distance == "cosine" else np.sqrt(distances)
