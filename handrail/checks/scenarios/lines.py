"""A scenario file as nested lines, and a line as words and values."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.fields import UNSTORABLE

MOST_CHARACTERS = 1_000_000
MOST_IN_A_LINE = 10_000
MOST_DEPTH = 5

_BREAK = re.compile(r"\r\n|[\r\n]")
_TOKEN = re.compile(
    r"""\s*(?:(?P<comment>\#.*)
            |"(?P<quoted>(?:[^"\\]|\\.)*)"
            |“(?P<curled>[^”]*)”
            |(?P<mark>!=|<=|>=|[=<>\[\],])
            |(?P<word>[^\s"“”=<>!\[\],]+)
            |(?P<stray>\S))""",
    re.VERBOSE,
)
_VARIABLE = re.compile(r"\$(\w*)")
_CONTINUES = ("and", "then")


class ScenarioError(InputError):
    """A fault whose message already holds its place."""


@dataclass
class StoryLine:
    source: str
    number: int
    text: str
    body: list["StoryLine"] = field(default_factory=list)

    @property
    def keyword(self) -> str:
        return self.text.split(maxsplit=1)[0].lower()

    def fault(self, cause: object) -> ScenarioError:
        return ScenarioError(f"{self.source}:{self.number}: {cause}")

    @contextmanager
    def at_fault(self) -> Iterator[None]:
        """Gives this place to any refusal that has none."""
        try:
            yield
        except InputError as error:
            raise error if isinstance(error, ScenarioError) else self.fault(error) from None


def nested_lines(text: str, source: str) -> list[StoryLine]:
    """Lines hold those indented under them. One that starts with `and` or `then` joins the last."""
    if len(text) > MOST_CHARACTERS:
        raise ScenarioError(f"{source}: is over 1 MB")
    top: list[StoryLine] = []
    levels = [(0, top)]
    last: StoryLine | None = None
    for number, raw in enumerate(_BREAK.split(text), 1):
        content = raw.strip()
        if not content or content.startswith("#"):
            continue
        line = StoryLine(source, number, content)
        if UNSTORABLE.search(content):
            raise line.fault("holds a NUL character or is not valid Unicode")
        whole = last if last and line.keyword in _CONTINUES else line
        whole.text += "" if whole is line else f"\n{content}"
        if len(whole.text) > MOST_IN_A_LINE:
            raise line.fault(f"is over {MOST_IN_A_LINE:,} characters long")
        if whole is not line:
            continue
        indent = len(raw[: len(raw) - len(raw.lstrip())].expandtabs(4))
        if last is None:
            levels = [(indent, top)]
        elif indent > levels[-1][0]:
            levels.append((indent, last.body))
        while len(levels) > 1 and indent < levels[-1][0]:
            levels.pop()
        if indent != levels[-1][0]:
            raise line.fault("its indentation matches no line above it")
        if len(levels) > MOST_DEPTH:
            raise line.fault(f"blocks are nested more than {MOST_DEPTH - 1} deep")
        levels[-1][1].append(line)
        last = line
    return top


class Word(NamedTuple):
    text: str
    quoted: bool = False


class Saved(NamedTuple):
    """A value that is known only as the story runs."""

    name: str


Value = Word | Saved | list["Value"]


class Tokens:
    """Reads through one line."""

    def __init__(self, text: str, variables: Mapping[str, Value]) -> None:
        self.variables = variables
        self._tokens: list[tuple[str, str]] = []
        self._position = 0
        for match in _TOKEN.finditer(text.strip()):
            kind = str(match.lastgroup)
            if kind == "stray":
                opens = match[kind] in '"“”'
                raise InputError("a quotation is not closed" if opens else "there is a stray '!'")
            if kind == "quoted":
                words = re.sub(r'\\(["\\n])', lambda m: "\n" if m[1] == "n" else m[1], match[kind])
                self._tokens.append((kind, words))
            elif kind != "comment":
                self._tokens.append(("quoted" if kind == "curled" else kind, match[kind]))

    def __bool__(self) -> bool:
        return self._position < len(self._tokens)

    def peek(self, ahead: int = 0) -> str:
        """A coming word or mark in lower case; nothing for quoted text or the end of the line."""
        position = self._position + ahead
        kind, text = self._tokens[position] if position < len(self._tokens) else ("quoted", "")
        return "" if kind == "quoted" else text.lower()

    def at_keyword(self, *keywords: str) -> bool:
        """Whether one of these comes next, and is not a field that has the same name."""
        return self.peek() in keywords and self.peek(1) not in ("=", "!=", "<", "<=", ">", ">=")

    def skip(self, *phrase: str) -> bool:
        """Takes these words if they come next."""
        found = all(self.peek(ahead) == word for ahead, word in enumerate(phrase))
        self._position += len(phrase) * found
        return found

    def word(self, wanted: str) -> str:
        if not self or self._tokens[self._position][0] != "word":
            raise InputError(f"expected {wanted}, but found {self._next_in_words()}")
        self._position += 1
        return self._tokens[self._position - 1][1]

    def one_of(self, known: Collection[str], what: str) -> str:
        """In any case, though a user's own name may have capitals, and is then spelt with them."""
        written = self.word(f"the {what}")
        word = written if written in known else written.lower()
        if word not in known:
            raise InputError(f"unknown {what} {brief(word)}; {nearest(word, known)}")
        return word

    def value(self, depth: int = 0) -> Value:
        if self.skip("["):
            if depth == 2:
                raise InputError("lists are nested more than 2 deep")
            items: list[Value] = []
            while not self.skip("]"):
                if not self:
                    raise InputError("a list is not closed with ']'")
                items.append(self.value(depth + 1))
                self.skip(",")
            return items
        if self and self._tokens[self._position][0] == "quoted":
            self._position += 1
            return Word(self._tokens[self._position - 1][1], quoted=True)
        word = self.word("a value")
        if whole := _VARIABLE.fullmatch(word):
            return self._variable(whole[1])
        return Word(_VARIABLE.sub(self._within_a_word, word))

    def finish(self) -> None:
        if self:
            raise InputError(f"expected the end of the line, but found {self._next_in_words()}")

    def _variable(self, name: str) -> Value:
        if name not in self.variables:
            raise InputError(f"unknown name {brief('$' + name)}; {nearest(name, self.variables)}")
        return self.variables[name]

    def _within_a_word(self, match: re.Match[str]) -> str:
        value = self._variable(match[1])
        if not isinstance(value, Word):
            raise InputError(f"{brief(match[0])} cannot be part of a word")
        return value.text

    def _next_in_words(self) -> str:
        if not self:
            return "the end of the line"
        return brief(self.peek()) if self.peek() else "quoted text"


def as_word(text: str) -> str:
    """As a line must have it, to be read back the same."""
    if re.fullmatch(r"[\w./:-]+", text):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def listed(value: Value) -> list[Word | Saved]:
    """One value, or the members of a list and of the lists in it."""
    return [each for item in value for each in listed(item)] if isinstance(value, list) else [value]
