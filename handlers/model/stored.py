"""A `Person` as bytes."""

import msgspec

from handrail.fsm.errors import StoreError
from handrail.fsm.subject import Subject
from handrail.handlers.model.person import STATE_VERSION, ClosedDays, Person

_encode = msgspec.msgpack.Encoder(enc_hook=ClosedDays.packed).encode
_decode = msgspec.msgpack.Decoder(Person, dec_hook=lambda _, packed: ClosedDays(packed)).decode


def encode_state(person: Person) -> bytes:
    if person.bare:
        return _encode(Subject(*(getattr(person, name) for name in Subject.__struct_fields__)))
    return _encode(person)


def decode_state(stored: bytes) -> Person:
    try:
        person = _decode(stored)
    except (msgspec.DecodeError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise StoreError(f"a subject's stored state is damaged: {error}") from None
    if person.version > STATE_VERSION:
        raise StoreError("a subject's state was stored by a newer Handrail; upgrade to open it")
    return person
