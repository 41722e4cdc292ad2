from pathlib import Path

import pytest

from handrail.cli import main

MACHINES = Path(__file__).parent / "machines"
APPROVAL, ORDER, PAIN_FLARE = (MACHINES / f"{n}.toml" for n in ("approval", "order", "pain_flare"))
FULFILMENT = MACHINES / "fulfilment.toml"


@pytest.fixture(autouse=True)
def no_usual_database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HANDRAIL_DB", raising=False)


@pytest.fixture
def diagram(capsysbinary):
    """Runs the command, and gives its output; or with `refused`, its error."""

    def run(*arguments, refused=False):
        with pytest.raises(SystemExit) as ended:
            main(["diagram", *map(str, arguments)])
        out, error = (stream.decode() for stream in capsysbinary.readouterr())
        assert ended.value.code == (2 if refused else 0), error
        return error if refused else out

    return run


@pytest.fixture
def profiles(tmp_path):
    """The options that compare the default profile with one given as TOML."""

    def write(toml):
        (tmp_path / "a.toml").write_text("")
        (tmp_path / "b.toml").write_text(toml, encoding="utf-8")
        return "--profile", tmp_path / "a.toml", "--profile", tmp_path / "b.toml"

    return write
