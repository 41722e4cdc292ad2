import asyncio
import base64

from handrail.delivery import Dispatcher, undelivered
from handrail.engine import runtime_of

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
