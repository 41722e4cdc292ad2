"""An encoder that keeps its vectors in a file, so that a second run embeds only what changed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import numpy as np

from handrail.handlers.text import model_files
from handrail.handlers.text.encoder import Encoder
from handrail.handlers.text.scoring import Encode


@contextmanager
def cached_encoder(path: Path | None) -> Iterator[Encode]:
    encoder, known = Encoder(*model_files.download()), {}
    if path and path.exists():
        with np.load(path) as stored:
            known = dict(zip(stored["keys"].tolist(), stored["vectors"], strict=True))

    def vector(text: str) -> np.ndarray:
        key = sha256(text.encode()).hexdigest()[:24]
        if key not in known:
            known[key] = encoder([text])[0]
        return known[key]

    def encode(texts: Sequence[str]) -> np.ndarray:
        return np.array([vector(text) for text in texts]) if texts else encoder([])

    yield encode
    if path:
        with path.open("wb") as file:
            np.savez(file, keys=list(known), vectors=list(known.values()))
