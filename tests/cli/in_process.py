"""`tests.support.handrail` without the cost of a process. An async test can call it too."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess

from handrail.cli import main


def handrail(*arguments):
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with redirect_stdout(streams[0]), redirect_stderr(streams[1]), ThreadPoolExecutor() as pool:
        ending = pool.submit(main, [*map(str, arguments)]).exception()
    if not isinstance(ending, SystemExit):
        raise ending
    return CompletedProcess(
        arguments, ending.code, *(s.buffer.getvalue().decode() for s in streams)
    )
