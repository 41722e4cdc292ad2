import json

from handrail.fsm.schema import File

PANEL = "Review"


def command() -> None:
    """Print the JSON Schema of a machine's file, so that an editor can complete and check it.

    Example: handrail schema > machine.schema.json
    """
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | File.model_json_schema(), indent=2))
