"""Chooses the reader that a profile names, and keeps reading when the model is out of reach."""

from importlib.util import find_spec
from threading import Lock, Thread
from time import monotonic

from handrail.fsm.errors import InputError, brief, nearest
from handrail.handlers.text import model_files, ngrams
from handrail.handlers.text.phrases import Entry
from handrail.handlers.text.thresholds import shipped
from handrail.handlers.text.verdict import TextReader, TextVerdict
from handrail.log import logger

_KINDS = ("phrases", "model")
_FIRST_WAIT_SECONDS = 20.0
_RETRY_SECONDS = 600.0


def read_text(text: str) -> TextVerdict:
    """Reads an entry with the phrases and the n-grams, in time proportional to its length."""
    entry = Entry(text)
    return shipped("ngrams").add_to(entry.by_phrases(), entry, ngrams.score(entry.unexplained))


def make_reader(kind: str, model_path: str | None = None) -> TextReader:
    """The reader for a profile's `text_reader` and `text_model_path`. Loads nothing yet."""
    if kind not in _KINDS:
        raise InputError(f"text_reader: {brief(kind)} is unknown; {nearest(kind, _KINDS)}")
    if kind == "phrases":
        return read_text
    needed = ["numpy", "onnxruntime", "tokenizers", *([] if model_path else ["huggingface_hub"])]
    if not all(map(find_spec, needed)):
        raise InputError('text_reader: "model" needs the text extra: pip install ".[text]"')
    return _WithModel(model_files.in_folder(model_path) if model_path else None)


class _WithModel:
    """The model loads in a thread of its own, so a stalled download holds up entries only for a
    while, and only once."""

    def __init__(self, files: model_files.ModelFiles | None) -> None:
        self._files = files
        self._model: TextReader | None = None
        self._lock = Lock()
        self._loader: Thread | None = None
        self._wait_until = 0.0
        self._retry_at = 0.0

    def __call__(self, text: str) -> TextVerdict:
        if self._model is None:
            verdict = read_text(text)
            if verdict.risk:  # help never waits for a download
                return verdict
            self._await_model()
        try:
            return (self._model or read_text)(text)
        except Exception as error:
            _warn("text_model_failed", cause=type(error).__name__)  # its message might quote text
            return read_text(text)

    def _await_model(self) -> None:
        with self._lock:
            if self._loader is None:
                self._wait_until = monotonic() + _FIRST_WAIT_SECONDS
            if self._loader is None or self._may_retry(self._loader):
                self._loader = Thread(target=self._load, name="handrail-text-model", daemon=True)
                self._loader.start()
            loader = self._loader
        loader.join(max(0.0, self._wait_until - monotonic()))

    def _may_retry(self, loader: Thread) -> bool:
        return not loader.is_alive() and self._model is None and monotonic() >= self._retry_at

    def _load(self) -> None:
        try:
            from handrail.handlers.text.encoder import Encoder
            from handrail.handlers.text.scoring import ModelReader

            files = self._files or model_files.download()
            files.verify()
            self._model = ModelReader(Encoder(*files))
        except Exception as error:
            self._retry_at = monotonic() + _RETRY_SECONDS
            # A download's own message can hold a signed address or a proxy's password.
            cause = str(error) if isinstance(error, InputError) else type(error).__name__
            _warn("text_model_unavailable", cause=cause, retry_in_seconds=_RETRY_SECONDS)


def _warn(event: str, **details: object) -> None:
    logger().warning(event, reading_with="phrases", **details)
