import pytest

from handrail.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, and returns its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HANDRAIL_DB", raising=False)

    def invoke(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return (ending.value.code, *capsys.readouterr())

    return invoke
