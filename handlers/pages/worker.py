"""The service's worker, as the coach's routes see it."""

from typing import Annotated, Any, cast

from fastapi import Depends

from handrail.engine import Engine, delivery_of
from handrail.handlers.controller import Controller
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.notifying.courier import Courier
from handrail.handlers.profile.profile import Profile
from handrail.service.worker import Worker, worker_of


class CoachWorker(Worker):
    def __init__(self, engine: Engine[Any, Any], token: str | None) -> None:
        super().__init__(engine, token)
        delivery_of(engine).add(Courier(self.runtime))

    @property
    def controller(self) -> Controller:
        return cast(Controller, self.engine)

    @property
    def profile(self) -> Profile:
        return cast(CoachProgram, self.runtime.program).profile


ThisWorker = Annotated[CoachWorker, Depends(worker_of)]
