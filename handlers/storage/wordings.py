"""The `wordings` table, which keeps messages and identity readings small.

For each subject and set of message keys, a few of the first messages are kept here as a sample.
Every message with those keys is compressed against the sample, so only what is new takes room.
A sample only grows at its end, and a message records how long it was then.
"""

import zlib
from base64 import b64decode, b64encode

from handrail.fsm.errors import StoreError
from handrail.persistence.outbox import IN_RANGE, id_range
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import origin_of

_RAW = -15  # no header and no checksum
_UNLIKE_BYTES = 100  # a message that still takes more is worth adding to the sample
_LONGEST_SAMPLE = 16_000


def _packed(data: bytes, sample: bytes) -> str:
    packer = zlib.compressobj(wbits=_RAW, memLevel=5, zdict=sample)
    return b64encode(packer.compress(data) + packer.flush()).decode()


class Wordings:
    """For use within one transaction. A writer must hold the subjects' locks."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._samples: dict[tuple[str, int], bytes] = {}

    def _sample(self, subject: str, number: int) -> bytes:
        if (subject, number) not in self._samples:
            sql = "SELECT sample FROM wordings WHERE subject = ? AND id = ?"
            rows = self._tx.execute(sql, (subject, number))
            self._samples[subject, number] = zlib.decompress(rows[0][0]) if rows else b""
        return self._samples[subject, number]

    def pack(self, subject: str, bulk: tuple[str, bytes, bytes]) -> str:
        """Takes a message's keys, and as JSON its fields and its sections."""
        keys, *parts = bulk
        data, number = b"\n".join(parts), zlib.crc32(keys.encode()) & 0xFFFF
        try:
            sample = self._sample(subject, number)
        except zlib.error:  # a damaged sample must not keep a person from being answered
            return f"{number}:0:{_packed(data, b'')}"
        packed = _packed(data, sample)
        if len(packed) > _UNLIKE_BYTES and len(sample) + len(data) <= _LONGEST_SAMPLE:
            sample = self._samples[subject, number] = sample + data
            row = (subject, number, zlib.compress(sample))
            self._tx.insert("wordings", ("subject", "id", "sample"), [row], update=True)
            packed = _packed(data, sample)
        return f"{number}:{len(sample)}:{packed}"

    def tidy(self, subject: str) -> None:
        """Removes the samples that no message needs any more."""
        tx = self._tx
        sql = f"SELECT DISTINCT substr(sections, 1, 6) {IN_RANGE} AND sections IS NOT NULL"
        starts = tx.execute(sql, id_range(origin_of(tx, subject) or ""))
        needed = {start.partition(":")[0] for (start,) in starts}
        for (number,) in tx.execute("SELECT id FROM wordings WHERE subject = ?", (subject,)):
            if str(number) not in needed:
                tx.execute("DELETE FROM wordings WHERE subject = ? AND id = ?", (subject, number))

    def unpack(self, subject: str, packed: str) -> tuple[str, str]:
        try:
            number, length, data = packed.split(":")
            sample = self._sample(subject, int(number))[: int(length)] if int(length) else b""
            whole = zlib.decompressobj(_RAW, sample).decompress(b64decode(data))
            fields, sections = whole.decode().split("\n", 1)
        except (zlib.error, ValueError):
            raise StoreError("the database is damaged: a stored message is unreadable") from None
        return fields, sections
