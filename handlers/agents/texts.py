"""Makes what an agent said or saw fit to store."""

import hashlib
import re

_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def digest(text: str) -> str:
    """Keeps two texts different once they are cut. Its pieces are too short to count as words."""
    return hashlib.blake2b(storable(text).encode(), digest_size=6).digest().hex(" ")
