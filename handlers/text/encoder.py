"""Turns text into vectors with all-MiniLM-L6-v2. Importing this needs the `text` extra."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

_DIMENSIONS = 384
_MOST_TOKENS = 256  # the longest input that the model was made for


class Encoder:
    """Safe to share between threads."""

    def __init__(self, network: Path, vocabulary: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # leave the other cores to the host
        options.log_severity_level = 4  # failures are raised; nothing goes to the host's stderr
        self._session = onnxruntime.InferenceSession(
            str(network), options, providers=["CPUExecutionProvider"]
        )
        self._tokenizer = Tokenizer.from_file(str(vocabulary))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of length 1 for each text."""
        # Not batched: int8 scales are chosen for a whole batch, so neighbours would shift a score.
        rows = [self._encode(text) for text in texts]
        return np.array(rows, dtype=np.float32).reshape(-1, _DIMENSIONS)

    def _encode(self, text: str) -> NDArray[np.float32]:
        first = self._tokenizer.encode(text)
        # Text dense with symbols can overflow even in few words, and is still read to its end.
        tokens = [self._run(part.ids) for part in (first, *first.overflowing)]
        vector: NDArray[np.float32] = np.concatenate(tokens).mean(axis=0)
        vector /= np.linalg.norm(vector)
        return vector

    def _run(self, token_ids: list[int]) -> NDArray[np.float32]:
        ids = np.array([token_ids], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        return np.asarray(self._session.run(None, inputs)[0][0], dtype=np.float32)
