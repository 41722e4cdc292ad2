import re
import subprocess
import sys
from pathlib import Path

import pytest

from handrail.fsm.fields import parse_moment
from handrail.handlers.assembly import load_program
from handrail.handlers.care.safety import CHECKED_LANGUAGES
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.signals import parse_signal
from handrail.handlers.profile import translation
from handrail.handlers.profile.profile import Profile
from handrail.handlers.review.verify import checked
from handrail.handlers.review.verifying.language_checks import lacking
from handrail.handlers.text import LANGUAGES
from handrail.runtime.replay import MemoryRun
from tests.handlers.lives.transcript import transcript_of
from tests.support import MONDAY, assert_journal_rebuilds, keys, of_kind, random_history

DEFAULT = Profile.load()


def words_in(texts):
    return set(re.findall(r"[^\W\d]+", re.sub(r"\{\w+\}", "", str(texts)).lower()))


SPANISH = translation.translation_of(DEFAULT, DEFAULT, "es")
ENGLISH_ONLY = words_in([*translation.texts_of(DEFAULT).values()]) - words_in([*SPANISH.values()])
ENGLISH_ONLY |= {"march", "january", "february"}


def read_by_the_person(effects):
    for message in of_kind(effects, "message"):
        yield from (message.text, *(action.label for action in message.actions))
    yield from (answer.reason for answer in of_kind(effects, "answer"))


def test_spanish_lacks_nothing_and_obeys_the_rules_for_any_translation(tmp_path):
    (tmp_path / "es.toml").write_text(translation.shipped_translation("es"), "utf-8")
    assert lacking(DEFAULT) == lacking(Profile.load(tmp_path / "es.toml")) == {"es": []}
    assert checked("languages", load_program()).counterexample is None


def test_each_help_line_has_the_number_of_the_english_one():
    for country, lines in DEFAULT.help_by_country.items():
        for english, spanish in zip(lines, DEFAULT.help_for("es", country), strict=True):
            assert all(number in spanish for number in re.findall(r"\d[\d ]*\d", english))


def live(seed, language):
    run, effects = MemoryRun(load_program(), COACH), []
    chosen = (MONDAY, {"type": "settings", "language": language})
    for now, signal in [chosen, *random_history(seed, 500)]:
        if signal["type"] in ("identity_reading", "agent_step", "goal_set", "run_ended"):
            continue  # its answer is for the host of an agent
        at = parse_moment(signal.get("at", now)).timestamp()
        own = {field: "Zzz" for field in ("preview",) if field in signal}
        own |= {"language": language} if "language" in signal else {}
        own |= {"task": "zzz"} if signal.get("task") == "own task" else {}
        effects += run.receive(parse_signal(signal | own), now.timestamp(), at)
    return effects


@pytest.mark.parametrize("seed", range(6))
def test_a_random_life_has_the_same_messages_and_no_english(seed):
    spanish, english = live(seed, "es-MX"), live(seed, "en")
    assert keys(spanish) == keys(english)
    assert len(set(keys(spanish))) > 15
    for text in read_by_the_person(spanish):
        assert not words_in(re.sub("“.*?”", "", text).split()) & ENGLISH_ONLY, text
        assert translation.LACKING not in text


async def test_a_whole_life_has_no_english():
    life = (Path(__file__).parents[1] / "lives" / "a_work_crunch.life").read_text("utf-8")
    transcript = await transcript_of("1: 00:01 settings language=es\n" + life)
    said = re.findall(r"^\d\d:\d\d (?:push|reply) +(.*)", transcript, re.MULTILINE)
    assert len(said) > 20
    assert not words_in([re.sub("“.*", "", line) for line in said]) & ENGLISH_ONLY


async def test_today_and_the_status_are_in_spanish(life):
    await life.send("settings", language="es", country="ES")
    today = await life.coach.today()
    assert today.offers[0].title == "anotar tu ánimo"
    assert today.status.help_resources[0] == "Llama al 024, a cualquier hora."
    await life.send("habit_set", habit="gym", title="Go to the gym", remind_at=["11:00"])
    await life.at(1, 12)
    (reminder,) = await life.messages("habit.reminder")
    assert [a.label for a in reminder.actions] == ["Hecho: Go to the gym", "Más tarde", "Hoy no"]
    await assert_journal_rebuilds(life.coach)


def test_plurals_lists_dates_and_numbers_follow_the_region():
    spain, mexico = (DEFAULT.in_language(tag).words for tag in ("es", "es-MX"))
    assert [spain.counted(n, "day") for n in (1, 2)] == ["1 día", "2 días"]
    assert [spain.counted(n, "recordings") for n in (1, 2)] == ["1 grabación", "2 grabaciones"]
    assert spain.items("123") == "1, 2 y 3"
    assert spain.date(MONDAY.toordinal()) == "6 de enero de 2025"
    assert (spain.money(12345.5), mexico.money(12345.5)) == ("12.345,50", "12,345.50")
    assert DEFAULT.in_language("es-QQ-ABCDE").words.counted(2, "hour") == "2 horas"


async def test_choosing_a_language_with_no_risk_phrases_is_answered_once(life):
    async def told(language):
        return "safety.unchecked" in keys((await life.send("settings", language=language)).effects)

    assert set(CHECKED_LANGUAGES) == set(LANGUAGES)
    chosen = ("es-MX", "en-US", "fr", "fr", "tlh")
    assert [await told(each) for each in chosen] == [False, False, True, False, True]
    await life.send("help_requested")
    await life.send("pause")
    assert await told("de")


def test_english_loads_neither_babel_nor_a_translation():
    program = """
import sys
from handrail import SyncController
from handrail.handlers.profile import translation
with SyncController(":memory:", profile={"gate": {"notifications_a_day": 2}}) as coach:
    coach.send({"type": "check_in", "mood": 2})
    coach.send({"type": "task_requested", "task": "hum"})
    coach.today()
print("babel" in sys.modules, translation._shipped.cache_info().currsize)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "False 0\n", done.stderr


async def test_a_capsule_made_from_evidence_has_a_spanish_label(life):
    await life.send("settings", language="es")
    await life.send("check_in", mood=8)
    evidence = {"evidence_id": "e", "item_type": "milestone", "preview": "Mi primer día"}
    await life.send("evidence_added", keep=True, **evidence)
    (message,) = of_kind((await life.send("session_ended")).effects, "message")
    assert "“Un logro: Mi primer día”" in message.text
