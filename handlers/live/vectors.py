"""Embeddings, which are stored among the texts: as JSON one takes 8 kB, and packed it takes 2.

In the journal itself, SQLite would give each a whole page.
"""

import base64
import struct

from handrail.fsm.signals import Signal
from handrail.handlers.identity.coherence import LONG_VECTOR, shortened
from handrail.handlers.model.agent_signals import IdentityReading

_AS_THEY_ARE, _AS_DECIMALS = "f", "d"


def embedding_of(signal: Signal) -> list[float] | None:
    """A reading's vector, if it is long and 32-bit numbers can hold it."""
    vector = signal.purpose if isinstance(signal, IdentityReading) else None
    if vector and len(vector) >= LONG_VECTOR and 1e-20 < max(map(abs, vector)) < 1e20:
        return vector
    return None


def packed(vector: list[float]) -> str:
    """What a model gave is kept exactly, and so are numbers of up to six digits."""
    text = base64.b85encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
    short = all(shortened([each]) == [each] for each in vector)
    return (_AS_DECIMALS if short else _AS_THEY_ARE) + text


def unpacked(text: str) -> list[float]:
    stored = base64.b85decode(text[1:])
    vector = list(struct.unpack(f"<{len(stored) // 4}f", stored))
    return shortened(vector) if text[0] == _AS_DECIMALS else vector


def rounded(signal: Signal, text: str) -> Signal:
    """A reading as the store will give it back, so that a rebuild comes out the same."""
    return signal.model_copy(update={"purpose": unpacked(text)})
