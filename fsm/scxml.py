"""Reads a chart in W3C SCXML into the table that a TOML file would give."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn
from xml.parsers import expat

from handrail.fsm.errors import InputError, brief
from handrail.fsm.fields import MAX_NAME
from handrail.fsm.files import Definition, read_text
from handrail.fsm.soundness import MOST_EDGES, MOST_STATES, TOO_LARGE
from handrail.fsm.tables import DEEPEST_TABLE, MOST_VALUES, Placed
from handrail.fsm.triggers import DONE

OUR_NAMESPACE = "urn:handrail"  # of the root's attributes `version` and `subjects`
_NAMESPACES = ("", "http://www.w3.org/2005/07/scxml")
_IN_STATE = re.compile(r"""\bIn\(\s*('[^']*'|"[^"]*")\s*\)""")
_STATES = ("state", "parallel", "final", "history")
_ACTIONS = "raise send assign log"
_CONTENTS = "state parallel final history transition onentry onexit datamodel"
# What is read of each element: its attributes, and its children.
_GRAMMAR = {
    "scxml": (
        "initial name id version datamodel profile binding",
        "state parallel final initial transition datamodel",
    ),
    "state": ("id initial", f"{_CONTENTS} initial"),
    "parallel": ("id", _CONTENTS),
    "final": ("id", "onentry onexit"),
    "history": ("id type", "transition"),
    "initial": ("id", "transition"),
    "transition": ("event cond target type", _ACTIONS),
    "onentry": ("", _ACTIONS),
    "onexit": ("", _ACTIONS),
    "datamodel": ("", "data"),
    "data": ("id expr", ""),
    "assign": ("location expr", ""),
    "raise": ("event", ""),
    "send": ("event delay id", ""),
    "log": ("label expr", ""),
}


@dataclass(eq=False)
class _Element:
    tag: str
    attributes: dict[str, str]
    place: str
    above: tuple["_Element", ...]
    children: list["_Element"] = field(default_factory=list)

    def refuse(self, cause: str) -> NoReturn:
        raise InputError(f"{self.place}: {cause}")

    def __getitem__(self, name: str) -> str:
        return self.attributes.get(name) or self.refuse(f"needs the attribute {name}")

    def listed(self, name: str) -> list[str]:
        return self.attributes.get(name, "").split()

    def each(self, *tags: str) -> list["_Element"]:
        return [child for child in self.children if child.tag in tags]

    def below(self, *tags: str) -> Iterator["_Element"]:
        for child in self.children:
            yield from [child] * (child.tag in tags)
            yield from child.below(*tags)

    def table(self, **parts: Any) -> Placed:
        table = Placed({key.rstrip("_"): part for key, part in parts.items() if part})
        table.place = self.place
        return table


def _parse(path: Path) -> _Element:
    """Elements and attributes of other namespaces are editors' layout, and are passed over."""
    parser, document = expat.ParserCreate(namespace_separator=" "), _Element("", {}, "", ())
    opened: list[_Element | None] = [document]
    count = 0

    def refuse(cause: str) -> NoReturn:
        raise InputError(f"{path}: line {parser.CurrentLineNumber}: {cause}")

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal count
        (space, _, tag), parent, count = name.rpartition(" "), opened[-1], count + 1
        if len(opened) > DEEPEST_TABLE or count > MOST_VALUES:
            refuse(f"a chart may have {MOST_VALUES:,} elements, {DEEPEST_TABLE} deep at most")
        if parent is document and (tag != "scxml" or space not in _NAMESPACES):
            refuse(f"a chart begins with <scxml>, not {brief(name)}")
        if parent is None or space not in _NAMESPACES:
            opened.append(None)
            return
        if parent is not document and tag not in _GRAMMAR[parent.tag][1].split():
            where = f" inside <{parent.tag}>" if tag in _GRAMMAR else ""
            refuse(f"<{tag[:60]}> is not supported{where}")
        for key in attributes:
            if " " not in key and key not in _GRAMMAR[tag][0].split():
                refuse(f"the attribute {brief(key)} of <{tag}> is not supported")
        place = f"{path}: line {parser.CurrentLineNumber}: <{tag}>"
        parent.children.append(_Element(tag, attributes, place, (*parent.above, parent)))
        opened.append(parent.children[-1])

    def text(content: str) -> None:
        if content.strip() and (element := opened[-1]):
            refuse(f"text inside <{element.tag}> is not supported")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: opened.pop()
    parser.CharacterDataHandler = text
    parser.StartDoctypeDeclHandler = lambda *_: refuse("a DTD (<!DOCTYPE>) is not supported")
    try:
        parser.Parse(read_text(path), True)
    except expat.ExpatError as error:
        cause = f"not valid XML: {expat.ErrorString(error.code)}"
        raise InputError(f"{path}: line {error.lineno}: {cause}") from None
    return document.children[0]


class _Chart:
    def __init__(self, root: _Element) -> None:
        self.states: dict[str, _Element] = {}
        for number, state in enumerate(root.below(*_STATES), 1):
            name = state.attributes.setdefault("id", f"{state.tag}-{number}")
            if self.states.setdefault(name, state) is not state:
                state.refuse(f"another state has the id {brief(name)}")
        done = [DONE.key_in(name) for name, each in self.states.items() if each.each(*_STATES)]
        used = root.below("transition", "raise", "send")
        events = dict.fromkeys(name for each in used for name in self.events_of(each))
        self.signals = [name for name in events if name not in done]
        # A transition on "a" also takes "a.b".
        self.matching: dict[str, list[str]] = {}
        for name in dict.fromkeys((*events, *done)):
            for end in re.finditer(r"\.|$", name):
                self.matching.setdefault(name[: end.start()], []).append(name)
        heard = (name for each in root.below("transition") for name in self.events_of(each))
        if len(self.states) > MOST_STATES or sum(len(self.matching[n]) for n in heard) > MOST_EDGES:
            root.refuse(TOO_LARGE)

    def events_of(self, element: _Element) -> list[str]:
        for name in (name for name in element.listed("event") if "*" in name):
            element.refuse(f"the wildcard in the event {brief(name)} is not supported")
        if any(len(name) > MAX_NAME for name in element.listed("event")):
            element.refuse(f"an event's name may have {MAX_NAME} characters at most")
        return [name.rstrip(".") for name in element.listed("event")]

    def holder(self, element: _Element) -> dict[str, Any]:
        states = {each["id"]: self.state(each) for each in element.each(*_STATES)}
        real = [each["id"] for each in element.each("state", "parallel", "final")]
        initial = element.listed("initial") or real[:1]
        for start in element.each("initial"):
            initial, actions = self.default_of(start)
            if actions:  # they run between its parent's entry and its target's
                name = f"{element.attributes.get('id', '')}.initial"
                states[name] = start.table(always=start.table(to=initial, do=actions))
                initial = [name]
        on: dict[str, list[Placed]] = {}
        for transition in element.each("transition"):
            events = (name for each in self.events_of(transition) for name in self.matching[each])
            for name in dict.fromkeys(events) or [""]:
                on.setdefault(name, []).append(self.edge(element, transition))
        entry = {"parallel": bool(real)} if element.tag == "parallel" else {"initial": initial}
        return {**entry, "states": states, "always": on.pop("", None), "on": on}

    def state(self, element: _Element) -> Placed:
        if element.tag == "history":
            to, actions = self.default_of(element) if element.children else ([], [])
            depth = element.attributes.get("type", "shallow")
            return element.table(history=depth, to=to, enter=actions)
        enter, leave = (self.actions(*element.each(tag)) for tag in ("onentry", "onexit"))
        is_final = element.tag == "final"
        return element.table(**self.holder(element), enter=enter, exit=leave, final=is_final)

    def default_of(self, element: _Element) -> tuple[list[str], list[Placed]]:
        [transition] = element.children[:1] or element.refuse("needs a <transition>")
        if element.children[1:] or transition.attributes.keys() & {"event", "cond"}:
            element.refuse("has one <transition>, with no event and no cond")
        return transition["target"].split(), self.actions(transition)

    def edge(self, source: _Element, element: _Element) -> Placed:
        to, kind = element.listed("target"), element.attributes.get("type", "external")
        if kind not in ("internal", "external"):
            element.refuse('its type is "internal" or "external"')
        goals = [self.states[name] for name in to if name in self.states]
        inward = [source in goal.above for goal in goals]
        reenter = any(inward) or any(goal in (source, *source.above) for goal in goals)
        if goals and all(inward) and (source.tag, kind) == ("state", "internal"):
            # It leaves the source's child too, where one of our edges would leave less.
            child = (*goals[0].above, goals[0])[len(source.above) + 1]
            to, reenter = [*dict.fromkeys((*to, child["id"]))], False
        condition = _IN_STATE.sub(r"(\1 in states)", element.attributes.get("cond", ""))
        do = self.actions(element)
        return element.table(if_=condition, to=to, do=do, reenter=reenter and source.tag != "scxml")

    def actions(self, *holders: _Element) -> list[Placed]:
        elements = (each for holder in holders for each in holder.each("raise", "send", "assign"))
        return [self.action(element) for element in elements]

    def action(self, element: _Element) -> Placed:
        if element.tag == "assign":
            return element.table(set={element["location"]: element["expr"]})
        if delay := element.attributes.get("delay", "").strip():
            if milliseconds := re.fullmatch(r"([0-9]{1,12}(\.[0-9]+)?)ms", delay):
                delay = f"{float(milliseconds[1]) / 1000:.6f}".rstrip("0").rstrip(".") + "s"
            return element.table(raise_=element["event"], delay=re.sub(r"^\.", "0.", delay))
        return element.table(**{"emit" if element.tag == "send" else "raise": element["event"]})


def _initial_value(data: _Element) -> object:
    text = data["expr"].strip()
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text)[:10_000])
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        data.refuse(f"{brief(text)} is not a number, true, false, a quoted text or a list")


def read_scxml(path: Path) -> Definition:
    root = _parse(path)
    chart = _Chart(root)
    version = root.attributes.get(f"{OUR_NAMESPACE} version", "1")
    table = root.table(
        name=re.sub(r"[^\w.-]", "_", root.attributes.get("name") or path.stem),
        version=int(version) if re.fullmatch("[0-9]{1,7}", version) else version,
        scxml=True,
        subjects=root.attributes.get(f"{OUR_NAMESPACE} subjects", "").split(),
        data={each["id"]: _initial_value(each) for each in root.below("data")},
        signals={name: {} for name in chart.signals},
        **chart.holder(root),
    )
    return Definition(str(path), table)
