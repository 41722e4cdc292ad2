"""Scenarios: stories of signals and time, with what should come of them."""

from handrail.checks.scenarios.parser import parse_scenarios, read_scenarios
from handrail.checks.scenarios.runner import Failure, run_scenario
from handrail.checks.scenarios.steps import Scenario

__all__ = ["Failure", "Scenario", "parse_scenarios", "read_scenarios", "run_scenario"]
