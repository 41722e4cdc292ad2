import json

from handrail.cli import options as o
from handrail.cli.terminal import write_output

PANEL = "Live use"


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    output: o.Output = None,
    no_coach: o.NoCoach = False,
    as_json: o.Json = True,
) -> None:
    """Write all of a subject's signals, words included, as JSON Lines that `replay` reads.

    Example: handrail export --subject p1 -o p1.jsonl
    """
    o.refuse_overwriting(db, output)
    signals = o.existing(db, no_coach=no_coach).run(lambda engine: engine.export(subject))
    lines = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in signals)
    write_output(lines, output, private=True)
