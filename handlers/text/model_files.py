"""Finds the embedding model, in a folder or on the Hugging Face hub."""

from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from handrail.fsm.errors import InputError

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_NETWORK = "onnx/model_quantized.onnx"
_VOCABULARY = "tokenizer.json"
_NETWORK_SHA256 = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"


class ModelFiles(NamedTuple):
    network: Path
    vocabulary: Path

    def verify(self) -> None:
        """The heads fit one network. With any other they would give confident nonsense."""
        if sha256(self.network.read_bytes()).hexdigest() != _NETWORK_SHA256:
            raise InputError(f"{self.network} is damaged, or is not {_NETWORK} of {_REPOSITORY}")


def in_folder(model_path: str) -> ModelFiles:
    """The files in a copy of the repository, or side by side in one folder."""
    try:
        folder = Path(model_path).expanduser().absolute()
        if not folder.is_dir():
            raise InputError(f"text_model_path: {model_path!r} is not a folder")
        return ModelFiles(_find(folder, _NETWORK), _find(folder, _VOCABULARY))
    except (OSError, RuntimeError) as error:
        raise InputError(f"text_model_path: cannot be read: {error}") from None


def download() -> ModelFiles:
    """Needs no network once the files are in the hub's cache."""
    from huggingface_hub import hf_hub_download

    def fetch(name: str) -> Path:
        return Path(hf_hub_download(_REPOSITORY, name, revision=_REVISION))

    return ModelFiles(fetch(_NETWORK), fetch(_VOCABULARY))


def _find(folder: Path, name: str) -> Path:
    for path in (folder / name, folder / Path(name).name):
        if path.is_file():
            return path
    raise InputError(f"text_model_path: {folder} lacks {name}, a file of {_REPOSITORY}")
