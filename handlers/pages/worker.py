"""The service's worker, as the coach's routes see it."""

from typing import Annotated, cast

from fastapi import Depends

from handrail.handlers.controller import Controller
from handrail.service.worker import Worker, worker_of


class CoachWorker(Worker):
    @property
    def controller(self) -> Controller:
        return cast(Controller, self.engine)


ThisWorker = Annotated[CoachWorker, Depends(worker_of)]
