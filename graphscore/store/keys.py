"""Keys and seeds, derived from content and never from a position in a study."""

import hashlib
import json


def compute_key(*parts: object) -> str:
    """Hash JSON-serializable `parts` to 24 hexadecimal digits."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def derive_seed(*parts: object) -> int:
    """Hash `parts` to a 31-bit seed, which any library that a user's function calls accepts."""
    return int(compute_key(*parts)[:8], 16) >> 1
