"""A cohort is the same wherever it runs, and running it is safe wherever it is called from."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from handrail import InputError
from handrail.simulation import simulate

SMALL = {"subjects": 10, "days": 25, "seed": 3, "record": True}


def test_any_executor_gives_the_same_cohort_and_is_left_open():
    alone = simulate(**SMALL, workers=1)
    spawning = multiprocessing.get_context("spawn")
    for executor in (ThreadPoolExecutor(4), ProcessPoolExecutor(1, spawning)):
        with executor:
            assert simulate(**SMALL, executor=executor) == alone
            assert executor.submit(abs, -1).result() == 1


def test_the_bytes_depend_on_neither_workers_nor_hash_seed():
    def output(workers, hash_seed):
        line = f"-m handrail simulate --days 60 --json --workers {workers}"
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, *line.split()], env=environment)

    alone = output(1, "1")
    assert alone.count(b'"kind":"status"') == 12
    assert output(2, "2") == alone


def test_a_life_depends_on_its_name_and_the_seed_alone():
    mixed = {life.subject: life for life in simulate(subjects=14, days=10).lives}
    apart = simulate("Prone to collapse", subjects=2, days=10).lives
    assert apart == [mixed["prone_to_collapse-1"], mixed["prone_to_collapse-2"]]
    assert apart[0].moods != apart[1].moods
    assert simulate("prone-to-collapse", days=10, seed=1).lives[0].moods != apart[0].moods


def test_recording_changes_nothing():
    plain, recorded = simulate(days=20), simulate(days=20, record=True)
    assert [life.status for life in plain.lives] == [life.status for life in recorded.lives]
    assert plain.to_dict() == recorded.to_dict()
    with pytest.raises(InputError, match="record=True"):
        plain.lives[0].effects()


def test_a_script_with_no_main_guard_runs_once(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import os, resource\n"
        "print('began', flush=True)\n"
        "if os.environ.get('BEGAN'): raise SystemExit\n"  # a failure must not multiply
        "os.environ['BEGAN'] = 'yes'\n"
        "from handrail.simulation import simulate\n"
        "print(simulate(days=3, workers=2).summary.days)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime > 0)\n"
    )
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (ran.stdout.split(), ran.stderr) == (["began", "36.0", "True"], "")


def test_workers_leave_when_their_parent_is_killed():
    line = "-m handrail simulate --subjects 500 --days 30 --json --workers 2"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    parent = subprocess.Popen([sys.executable, *line.split()], **pipes)
    assert parent.stdout.readline().startswith(b'{"kind"')
    parent.kill()
    # The workers hold the same pipe, so it ends only when they have.
    assert b'"kind":"status"' not in parent.communicate(timeout=60)[0]


async def test_it_runs_inside_an_event_loop_as_in_a_notebook():
    assert simulate(days=3, workers=2) == simulate(days=3, workers=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"days": 0}, "days: must be a whole number from 1 to 3,660"),
        ({"days": 1.5}, "days"),
        ({"subjects": 0}, "subjects"),
        ({"subjects": 10**9}, "subjects"),
        ({"workers": 0}, "workers"),
        ({"seed": None}, "seed"),
        ({"until": "2099-01-01"}, "until: is in the future"),
        ({"until": "1971-02-01"}, "would begin before 1971"),
        ({"until": "soon"}, "until: expected"),
        ({"persona": "stedy"}, "did you mean 'steady'"),
        ({"workers": 2, "executor": ThreadPoolExecutor()}, "not both"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**arguments)
