from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import fromstring

from handrail.handlers.assembly import load_program

GENERATED = Path(__file__).parents[2] / "diagrams" / "generated"


def content(path):
    """Of an SVG, all but the geometry, which depends on the build of Graphviz and on fonts."""
    text = path.read_text("utf-8")
    if path.suffix != ".svg":
        return text
    return Counter(
        (each.tag, (each.text or "").strip(), *map(each.get, ("fill", "stroke", "font-size")))
        for each in fromstring(text).iter()
    )


def stale(fresh):
    names = {path.name for folder in (fresh, GENERATED) for path in folder.iterdir()}
    return sorted(
        name
        for name in names
        if not ((fresh / name).exists() and (GENERATED / name).exists())
        or content(fresh / name) != content(GENERATED / name)
    )


def test_the_committed_diagrams_are_fresh(diagram, tmp_path):
    diagram("all", "-o", tmp_path)
    assert len(list(tmp_path.iterdir())) == 3 * len(load_program().machines)
    assert stale(tmp_path) == [], "run: handrail diagram all -o diagrams/generated"


def test_one_changed_number_makes_its_machine_stale_in_every_format(diagram, tmp_path):
    (tmp_path / "p.toml").write_text("work_stress.anxiety = 9.5")
    diagram("all", "-o", tmp_path / "out", "--profile", tmp_path / "p.toml")
    assert {"work_stress.dot", "work_stress.mmd", "work_stress.svg"} <= set(stale(tmp_path / "out"))
