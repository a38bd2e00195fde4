"""The hash behind every cache key and fingerprint. Stored baselines depend on it."""

import hashlib
import json


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
