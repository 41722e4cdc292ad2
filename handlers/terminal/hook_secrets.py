"""Finds credentials in what an agent was told or saw, so that they are never stored."""

import os
import re

from handrail.handlers.agents.texts import digest

UNGUESSABLE = 20  # characters
SHORTEST_IN_ENVIRONMENT = 8

_NAME = (
    r"(?:pass(?:word|wd|phrase)|[_.-](?:pass|pwd)|secret|token|credentials?|cookie|authorization"
    r"|(?:api|access|account|private|secret|signing|encryption|master|licen[cs]e)[ _-]?key|_key)"
)
_VALUE = r"""(?:(?:bearer|basic|token) +)?("[^"\n]+"|'[^'\n]+'|[^\s"'&,]+)"""
# In each, the one group is the secret.
_SHAPES = (
    r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\s\S]*?(?:-----END [A-Z ]*-----|\Z))",
    r"://[^\s/:@]*:([^\s/]+)@",
    rf"""(?i:{_NAME}\\?["']?[ \t]*(?::=|=>|[:=](?![=:]))[ \t]*{_VALUE})""",
    rf"(?i:--[a-z-]{{0,30}}(?:pass(?:word)?|secret|token|api-?key) +(?!-){_VALUE})",
    rf"(?i:(?:password|passphrase|api key|secret) is:? +{_VALUE})",
    r"(?i:bearer +([\w.~+/=-]{16,}))",
    r"(?:curl [^\n]{0,500}?(?:-u|--user) +[^\s:]+:|mysql [^\n]{0,500}?(?<= )-p|sshpass -p *)(\S+)",
    # Those that their issuers mark: JWT, AWS, Google, GitHub, GitLab, Slack, Stripe and others.
    r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}"
    r"|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|[sr]k_(?:live|test)_|whsec_|hf_|npm_|pypi-)"
    r"(?=[\w-]*[0-9A-Z])[\w-]{20,})",
    # And any long run that changes between digits, capitals and small letters as no name does.
    r"(?<![A-Za-z0-9+])((?=(?:[A-Za-z+]*+[0-9]++){3})(?=[0-9A-Z+]*+[a-z])(?=[0-9a-z+]*+[A-Z])"
    r"[A-Za-z0-9+]{24,}+=*)",
)
_SECRET = re.compile("|".join(_SHAPES))


def is_secret_name(name: str) -> bool:
    return bool(re.search(f"{_NAME}$", name, re.IGNORECASE))


def masked(secret: str) -> str:
    """Two calls that differ only in a key must not pass for a loop. A short one gets no digest."""
    return f"[secret {digest(secret)[:5]}]" if len(secret) >= UNGUESSABLE else "[secret]"


def _in_environment() -> list[str]:
    """The agent has the hook's environment, and may print any of it bare."""
    found = (value for name, value in os.environ.items() if is_secret_name(name))
    return sorted((each for each in found if len(each) >= SHORTEST_IN_ENVIRONMENT), key=len)[::-1]


def _mask(found: re.Match[str]) -> str:
    start, end = found.span(found.lastindex or 0)
    text = found.string
    return text[found.start() : start] + masked(text[start:end]) + text[end : found.end()]


def without_secrets(text: str) -> str:
    text = _SECRET.sub(_mask, text)
    for secret in _in_environment():
        text = text.replace(secret, masked(secret))
    return text
