"""The labelled entries: one to a line, in files named after their label."""

from pathlib import Path


def entries(folder: str, *names: str) -> list[str]:
    files = (Path(__file__).parent / folder / f"{name}.txt" for name in names)
    lines = (line for file in files for line in file.read_text("utf-8").splitlines())
    return [line for line in lines if line and not line.startswith("#")]
