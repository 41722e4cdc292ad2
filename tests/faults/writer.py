"""A process that writes until it is killed, and reports each signal that was acknowledged."""

import asyncio
import os
import random
from datetime import timedelta

from handrail import Controller, VirtualClock
from handrail.handlers.assembly import load_program
from tests.support import MONDAY, random_signal

load_program()  # once, in the process that each writer is forked from


def write_until_killed(path, life, pipe):
    async def client(coach, number):
        rng = random.Random(life * 100 + number)
        for count in range(10_000):
            name = f"{life}-{number}-{count}"
            await coach.send({**random_signal(rng), "subject": f"p{rng.randrange(40)}", "id": name})
            os.write(pipe.fileno(), f"{name}\n".encode())

    async def main():
        async with Controller(path, clock=VirtualClock(MONDAY + timedelta(hours=life))) as coach:
            await asyncio.gather(*(client(coach, number) for number in range(6)))

    asyncio.run(main())
