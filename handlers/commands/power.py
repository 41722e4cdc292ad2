import json
from typing import Annotated

from typer import Option

from handrail.cli import options as o
from handrail.cli.terminal import write_output
from handrail.fsm.errors import extra

PANEL = "Review"


def command(
    decisions: Annotated[
        int, Option(metavar="N", help="How often the message is due for each person.")
    ],
    effect: Annotated[
        float, Option(metavar="SIZE", help="The effect to find, in standard deviations.")
    ],
    availability: Annotated[
        float, Option(metavar="SHARE", help="The share of those times at which chance may decide.")
    ] = 1.0,
    probability: Annotated[
        float, Option(metavar="P", help="The chance of sending the message.")
    ] = 0.5,
    controls: Annotated[
        int, Option(metavar="N", help="The number of control terms, with the intercept.")
    ] = 3,
    power: Annotated[float, Option(metavar="P", help="The chance of finding that effect.")] = 0.8,
    alpha: Annotated[
        float, Option(metavar="P", help="The chance of finding an effect that is not there.")
    ] = 0.05,
    as_json: o.Json = False,
) -> None:
    """Say how many people a micro-randomised trial needs.

    Example: handrail power --decisions 90 --availability 0.7 --effect 0.1
    """
    with extra("research", "an estimate"):
        from handrail.handlers.research.power import Design

    design = Design(decisions, availability, probability, effect, controls, alpha)
    people = design.people_for(power)
    reached = design.power_with(people)
    if as_json:
        write_output(json.dumps({"people": people, "power": reached, **vars(design)}) + "\n", None)
    else:
        write_output(f"{people} people are needed, which gives a power of {reached:.1%}.\n", None)
