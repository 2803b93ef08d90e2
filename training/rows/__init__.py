"""What `combination` and `duplicate` learn from. `python -m training.rows` fits them."""

import zlib


def is_taught(name: str) -> bool:
    """Half of the packages' tables shape these checks. The others are kept for reading the rules learned on them."""
    return zlib.crc32(f"rows {name}".encode()) % 2 == 0
