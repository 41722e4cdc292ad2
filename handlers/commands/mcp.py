from functools import partial

from handrail.cli import options as o
from handrail.cli.database import Database
from handrail.fsm.errors import extra
from handrail.fsm.fields import check_name

PANEL = "Service"


def command(
    db: o.Db = o.DEFAULT_DB,
    subject: o.Subject = "me",
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
) -> None:
    """Give an agent tools to report its goal and steps, as an MCP server on standard input.

    Example: handrail mcp --db agent.db --subject planner
    """
    check_name("--subject", subject)
    with extra("mcp", "the MCP server"):
        from handrail.handlers.tools.mcp_server import serve_stdio

    serve = partial(serve_stdio, subject=subject)
    Database(db, profile, o.machines_of(machines)).run(serve)
