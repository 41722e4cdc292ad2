"""Makes what an agent said or saw fit to store."""

import hashlib

from handrail.fsm.fields import UNSTORABLE


def storable(text: str) -> str:
    return UNSTORABLE.sub("\ufffd", text)


def digest(text: str) -> str:
    """Keeps two texts different once they are cut. Its pieces are too short to count as words."""
    return hashlib.blake2b(storable(text).encode(), digest_size=6).digest().hex(" ")
