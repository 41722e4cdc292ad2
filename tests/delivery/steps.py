import asyncio
import base64
from datetime import timedelta
from pathlib import Path

from handrail.delivery import undelivered
from handrail.delivery.dispatcher import Dispatcher
from handrail.engine import runtime_of

ORDER, NOW = Path(__file__).with_name("order.toml"), timedelta(0)
SECRET = "whsec_" + base64.b64encode(b"a signing secret for these tests").decode()


def webhook(name="app", kinds='["answer"]', more=""):
    url = f"http://HERE/{name}"
    return f'[webhooks.{name}]\nurl = "{url}"\nsecret = "SECRET"\nkinds = {kinds}\n{more}\n'


def dispatching(coach, destinations):
    return Dispatcher(runtime_of(coach), destinations)


async def ask(coach, subject="me"):
    """Causes one `answer`, and returns its id."""
    step = await coach.send({"subject": subject, "type": "task_requested", "task": "walk"})
    [answer] = [effect for effect in step.effects if effect.kind == "answer"]
    return answer.id


async def backlog(coach, subject=None):
    return await runtime_of(coach).read(lambda tx: undelivered(tx, subject))


async def eventually(holds):
    async with asyncio.timeout(30):
        while not holds():  # noqa: ASYNC110 (it is another thread or process that makes it so)
            await asyncio.sleep(0.01)


async def place(engine, subject="o"):
    """Gives the job."""
    step = await engine.send({"subject": subject, "type": "placed", "total": "12.10"})
    return next(effect for effect in step.effects if effect.kind == "job")


async def order(engine, subject="o"):
    return (await engine.status(subject)).machines["order"]


async def signals(engine, subject="o"):
    return [each["type"] for each in await engine.export(subject)]
