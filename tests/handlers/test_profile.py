import json
import re
from importlib.resources import files

import pytest

from handrail import ProfileError
from handrail.handlers.assembly import Setup, load_program
from handrail.handlers.profile.profile import Profile, changes_in_format_1, shipped, shipped_text

DEFAULT = Profile.load()
OWN = 'help_resources = ["Téléphone: 3114"]\n\n[depression_collapse]\nlevel_1_days = 3\n'


@pytest.mark.parametrize(
    "saved",
    [
        OWN.encode(),
        OWN.encode("utf-8-sig"),
        OWN.encode("utf-16"),
        OWN.encode("cp1252"),
        OWN.replace("\n", "\r\n").encode(),
    ],
    ids=["utf-8", "bom", "utf-16", "windows-1252", "crlf"],
)
def test_a_file_is_laid_over_the_default_however_it_was_saved(saved, tmp_path):
    (tmp_path / "own.toml").write_bytes(saved)
    profile = Profile.load(tmp_path / "own.toml")
    assert profile.help_resources == ("Téléphone: 3114",)
    assert (profile.depression_collapse.level_1_days, profile.messages) == (3, DEFAULT.messages)


def test_the_shipped_text_is_itself_a_profile(tmp_path):
    (tmp_path / "all.toml").write_text(shipped_text(), "utf-8")
    assert Profile.load(tmp_path / "all.toml").model_dump() == DEFAULT.model_dump()


def test_tasks_can_be_added_and_removed():
    changes = {"catalogue": {"hum": False, "scales": {"title": "play scales", "domain": "piano"}}}
    assert Profile.load(changes).catalogue.keys() ^ DEFAULT.catalogue.keys() == {"hum", "scales"}


def test_a_stored_profile_gains_what_a_later_version_ships_and_keeps_what_the_host_chose(
    monkeypatch,
):
    changes = {"catalogue": {"hum": False}, "gate": {"notifications_a_day": 2}}
    first = json.loads(files("handrail.handlers.profile").joinpath("format_1.json").read_text())
    del first["catalogue"]["hum"]
    first["gate"] |= changes["gate"]
    whole = json.dumps({"profile": changes_in_format_1(first), "machines": []})
    stored = load_program(changes).as_json
    later = {"new.key": {"text": "New."}, "low.thanks": {"text": "Reworded."}}
    monkeypatch.setitem(shipped(), "messages", shipped()["messages"] | later)
    for body in (whole, stored):
        profile = Setup.restore(body).profile
        assert [profile.messages[key].text for key in later] == [("New.",), ("Reworded.",)]
        assert (profile.gate.notifications_a_day, "hum" in profile.catalogue) == (2, False)


def message(key, **wording):
    return {"messages": {key: wording}}


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"gates": {}}, "gates: unknown name; did you mean 'gate'?"),
        ({"gate": {"notifications": 1}}, "gate.notifications: unknown name; did you mean"),
        ({"gate": 3}, "gate: should be a valid dictionary"),
        ({"gate": {"notifications_a_day": -1}}, "gate.notifications_a_day: should be greater"),
        ({"defaults": {"tone": "firm"}}, "defaults.tone: unknown name"),
        ({"identity": {"critical_below": 0.95}}, "must be in rising order"),
        ({"help_resources": []}, "help_resources: tuple should have at least 1"),
        ({"catalogue": {"skincare": False}}, "needs 'skincare', which the catalogue lacks"),
        ({"catalogue": {"new": {"title": "x"}}}, "catalogue.new.domain: is required"),
        (message("low.mornin", text="Hi"), "did you mean 'low.morning'?"),
        (message("low.morning", text="{nom}"), "unknown placeholder {nom}; this message has"),
        (message("low.morning", text="{tasks.__class__}"), "unknown placeholder"),
        (message("low.morning", text="{tasks:>999999999}"), "unknown placeholder"),
        (message("low.morning", text="{"), "Single '{'"),
        (message("low.morning", when={"x": "Hi"}), "unknown case when.x"),
        (message("build.firm", tags=["task"]), "'pressure' protects the person"),
        (message("build.soft", tags=["safety"]), "'safety' passes the gate"),
        (message("safety.resources", text="Cheer up."), "must give the help resources"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_profile_is_refused_with_its_place(changes, error):
    with pytest.raises(ProfileError, match=re.escape(error)):
        Profile.load(changes)


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (None, "No such file"),
        (b"[gate]\nnotifications_a_day = \n", "line 2"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"#" * 1_000_001, "over 1 MB"),
    ],
    ids=["missing", "syntax", "nesting", "size"],
)
def test_a_bad_file_is_refused(content, error, tmp_path):
    if content is not None:
        (tmp_path / "own.toml").write_bytes(content)
    with pytest.raises(ProfileError, match=f"own.toml: .*{error}"):
        Profile.load(tmp_path / "own.toml")


def test_every_message_has_wording_and_all_wording_is_used():
    assert load_program().lines.keys() == DEFAULT.messages.keys()


def test_every_pressure_message_has_a_gentle_twin():
    pressing = {key for key, wording in DEFAULT.messages.items() if "pressure" in wording.tags}
    assert pressing == {key for key, wording in DEFAULT.messages.items() if wording.gentle}
    assert pressing == {
        "build.firm",
        "build.pattern",
        "avoid.pairing",
        "avoid.floor",
        "binge.pattern",
    }


def test_the_catalogue_has_what_the_failure_modes_need():
    voice = [t for t in DEFAULT.catalogue.values() if t.domain == "voice" and t.intensity == 1]
    assert [task.private and task.minutes <= 2 for task in voice] == [True] * 5
    marks = ("discreet", "shared", "restorative", "anchor")
    assert [len(DEFAULT.tasks_marked(mark)) for mark in marks] == [7, 5, 3, 3]
