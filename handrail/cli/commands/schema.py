import json

from handrail.fsm.schema import json_schema

PANEL = "Review"


def command() -> None:
    """Print the JSON Schema of a machine's file, so that an editor can complete and check it.

    Example: handrail schema > machine.schema.json
    """
    print(json.dumps(json_schema(), indent=2))
