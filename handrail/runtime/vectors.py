"""Long vectors in the journal. As JSON an embedding takes 8 kB, and as 32-bit numbers 2."""

import base64
import struct
from collections.abc import Sequence

from handrail.fsm.signals import Signal
from handrail.handlers.identity.coherence import LONG_VECTOR, shortened
from handrail.handlers.model.agent_signals import IdentityReading

_AS_THEY_ARE, _AS_DECIMALS = "f", "d"


def packed(vector: Sequence[float]) -> str | None:
    """None for a short vector, or one that 32 bits cannot hold. What a model gave is kept exactly,
    and so are numbers of up to six digits."""
    if len(vector) < LONG_VECTOR or not 1e-20 < max(map(abs, vector)) < 1e20:
        return None
    text = base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
    short = all(shortened([each]) == [each] for each in vector)
    return (_AS_DECIMALS if short else _AS_THEY_ARE) + text


def unpacked(text: str) -> list[float]:
    stored = base64.b64decode(text[1:])
    vector = list(struct.unpack(f"<{len(stored) // 4}f", stored))
    return shortened(vector) if text[0] == _AS_DECIMALS else vector


def rounded(signal: Signal) -> Signal:
    """A reading as the journal will give it back, so that a rebuild comes out the same."""
    if isinstance(signal, IdentityReading) and (text := packed(signal.purpose or ())):
        return signal.model_copy(update={"purpose": unpacked(text)})
    return signal
