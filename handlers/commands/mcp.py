from functools import partial

from handrail.cli import options as o
from handrail.fsm.errors import InputError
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
    try:
        from handrail.handlers.tools.mcp_server import serve_stdio
    except ModuleNotFoundError as missing:
        if (missing.name or "").startswith("handrail"):
            raise
        raise InputError('the agent tools need an extra: pip install ".[mcp]"') from None

    serve = partial(serve_stdio, subject=subject)
    o.with_controller(db, profile, serve, machines=machines, create=True)
