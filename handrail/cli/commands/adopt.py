from handrail.cli import options as o
from handrail.fsm.errors import InputError

PANEL = "Live use"


def command(
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    no_coach: o.NoCoach = False,
) -> None:
    """Put a profile or a machine in force, and migrate its instances.

    Example: handrail adopt --machine order_v2.toml --db orders.db
    """
    if not (profile or machines):
        raise InputError("say what to adopt, with --machine or --profile")
    database = o.existing(db, profile, machines, no_coach)
    database.run(lambda engine: engine.open())
    print("It is now in force." if database.would_change else "It was in force already.")
