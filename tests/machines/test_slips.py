"""Slips of a first file, each of which should be told once and with its cure."""

import pytest

from handrail import Controller, InputError

HEAD = 'name = "m"\ninitial = "a"\n[states.a]\n'


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        (HEAD + "on.tick = {}\non.tick = {}\n", "put its values in one list"),
        (HEAD + 'on.tick = {\n  to = "a" }\n', "must open and close on one line"),
        (HEAD + "on.tick.to = \u201ca\u201d\n", "write straight quotes"),
        (HEAD + "final =\xa0true\n", "no-break space"),
        (HEAD + 'on.tick = {}\n[signals]\ngo.by = "string"\n', "did you mean 'label'"),
        (HEAD.replace('"m"', '"mode"'), "another machine has this name"),
    ],
)
async def test_a_slip_is_told_once_with_its_cure(tmp_path, text, cure):
    (path := tmp_path / "m.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=cure) as refused:
        async with Controller(":memory:", machines=[path]):
            pass
    assert len(str(refused.value).splitlines()) == 1
