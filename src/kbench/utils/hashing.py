"""Content hashes, for cache keys and fingerprints."""

import hashlib
import json

import numpy as np


def compute_hash(*parts: object) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of arrays, bytes and JSON values."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype.str}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        elif isinstance(part, bytes):
            hasher.update(hashlib.sha256(part).digest())
        else:
            hasher.update(json.dumps(part, sort_keys=True, default=repr).encode())
    return hasher.hexdigest()[:16]
