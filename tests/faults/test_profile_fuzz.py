"""Any profile is either refused with a cause, or runs a life without an exception."""

import copy
import os
import random
import tomllib

import pytest

from handrail import ProfileError
from handrail.fsm.fields import parse_moment
from handrail.handlers.assembly import load_program
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.signals import parse_signal
from handrail.handlers.profile.profile import shipped_text
from handrail.runtime.replay import MemoryRun
from tests.support import random_history

ROUNDS = int(os.environ.get("HANDRAIL_FUZZ_ROUNDS", "200"))
SHIPPED = tomllib.loads(shipped_text())
ODD_VALUES = [0, 1, 1, 2, 2, -1, 0.001, 60, 1440, 100_000, 1e400, 10**30, True, False, "", "00:00"]
ODD_VALUES += ["23:59", "{", "{x}", "\ufffc", [], [[]], ["x"], {}, {"x": 1}]


def change(rng, into):
    """Sets one value somewhere in the profile, mostly a leaf."""
    shipped = SHIPPED
    while True:
        key = rng.choice(list(shipped))
        if not (isinstance(shipped[key], dict) and shipped[key]) or rng.random() < 0.03:
            into[key] = rng.choice(ODD_VALUES)
            return
        if not isinstance(into.get(key), dict) or into[key] in ODD_VALUES:
            into[key] = {}
        shipped, into = shipped[key], into[key]


def is_accepted(changes):
    try:
        return bool(load_program(changes))
    except ProfileError as refusal:
        assert str(refusal).startswith("profile: ")
        return False


@pytest.mark.parametrize("seed", range(ROUNDS // 25))
def test_an_odd_profile_that_is_accepted_also_runs(seed):
    rng, changes = random.Random(seed), {}
    for _ in range(120):
        trial = copy.deepcopy(changes)
        change(rng, trial)
        changes = trial if is_accepted(trial) else changes
    run = MemoryRun(load_program(changes), COACH)
    for now, signal in random_history(seed, 400):
        at = parse_moment(signal.get("at", now)).timestamp()
        run.receive(parse_signal(signal), now.timestamp(), at)
        status = run.status("me", now.timestamp())
        assert status.next_timer is None or status.next_timer > now


def test_a_mangled_file_is_refused_or_read(tmp_path):
    rng, path, refused = random.Random(1), tmp_path / "own.toml", 0
    whole = shipped_text().encode()
    for _ in range(ROUNDS):
        content = bytearray(whole[: whole.find(b"\n[", rng.randrange(len(whole)))])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.randint(0, 5)] = rng.choice(
                [b"", b"9", b'"', b"[", rng.randbytes(2)]
            )
        path.write_bytes(content)
        try:
            load_program(path)
        except ProfileError as refusal:
            assert str(refusal).startswith(f"{path}: ")
            refused += 1
    assert 0 < refused < ROUNDS
