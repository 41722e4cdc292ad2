"""Carrying a program to a worker process, with the code of its Python machines."""

import pickle
from collections.abc import Callable
from functools import lru_cache
from io import BytesIO
from typing import Any

import msgspec

from handrail.fsm.errors import InputError
from handrail.fsm.machine import Machine
from handrail.fsm.triggers import Occasion
from handrail.fsm.values import struct_of
from handrail.handlers.assembly import Setup
from handrail.handlers.model import occasions
from handrail.handlers.model.program import CoachProgram


class Parcel:
    """In this process it is the program itself. It is packed only if it is sent to another."""

    def __init__(self, program: CoachProgram) -> None:
        self.program = program
        self._code: bytes | None = None

    def code(self) -> bytes:
        if self._code is None:
            python = {n: each for n, each in self.program.own.items() if each.definition is None}
            self._code = _packed(python) if python else b""
        return self._code

    def __reduce__(self) -> tuple[Callable[..., "Parcel"], tuple[str, bytes]]:
        return _unpacked, (self.program.as_json, self.code())


@lru_cache(maxsize=4)
def _unpacked(as_json: str, code: bytes) -> Parcel:
    return Parcel(Setup.restore(as_json, pickle.loads(code) if code else None))


def _occasion(name: str) -> Occasion:
    return occasions.PUBLIC[name]


def _is_data_from_a_mapping(part: object) -> bool:
    return type(part) is type(msgspec.Struct) and part.__module__ == struct_of.__module__


def _packed(machines: dict[str, Machine[Any]]) -> bytes:
    import cloudpickle  # type: ignore[import-untyped]

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, Occasion):  # a copy would be a different one
                return _occasion, (part.name,)
            if _is_data_from_a_mapping(part):  # no module has its class
                return struct_of, (part.__name__, msgspec.structs.asdict(part()))
            if isinstance(part, type) and "__msgspec_cache__" in vars(part):
                delattr(part, "__msgspec_cache__")  # it cannot be pickled, and is made again
            return super().reducer_override(part)

    bare = {name: machine for name, machine in machines.items() if not machine.is_stand_in}
    packed = BytesIO()
    try:
        Packer(packed).dump(bare)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(
            f"the Python machines ({', '.join(bare)}) cannot be sent to another process: {error}; "
            "use one worker"
        ) from None
    return packed.getvalue()
