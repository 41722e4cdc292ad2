"""Reads scenarios as `handrail check` does by default, which is with the coach."""

from handrail.checks.scenarios import parser
from handrail.checks.scenarios.runner import run_scenario
from handrail.handlers.assembly import Setup

__all__ = ["parse_scenarios", "read_scenarios", "run_scenario"]


def parse_scenarios(text, source="scenario", profile=None, machines=()):
    return parser.parse_scenarios(text, Setup.of(profile, machines), source)


def read_scenarios(path, profile=None, machines=()):
    return parser.read_scenarios(path, Setup.of(profile, machines))
