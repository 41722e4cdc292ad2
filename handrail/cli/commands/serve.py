from typing import Annotated

from typer import Option

from handrail.cli import options as o

PANEL = "Service"


def command(
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    host: str = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
) -> None:
    """Run the HTTP service.

    Example: handrail serve --db coach.db --port 8000
    """
    import uvicorn

    from handrail.controller import Controller
    from handrail.service.app import create_app

    uvicorn.run(create_app(Controller(db, profile=profile)), host=host, port=port, access_log=False)
