"""The upload policy of all commands: what a store may receive about private data."""

from kbench.tracking.tracking_uri import TrackingStore

WITHHELD_MESSAGE = "withheld from the remote store, because it may quote private data"


def allows_private_data(store: TrackingStore, share_points: bool) -> bool:
    """Return whether `store` may receive private points, and text that may quote them.

    Such text is everything that a backend raises or prints in a command with a private dataset.
    """
    return store.file is not None or share_points
