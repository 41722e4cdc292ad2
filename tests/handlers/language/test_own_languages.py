import re

import pytest

from handrail import Controller, ProfileError, VirtualClock
from handrail.handlers.assembly import Setup, load_program
from handrail.handlers.profile.profile import Profile
from handrail.handlers.review.verify import checked
from handrail.handlers.review.verifying.language_checks import lacking
from tests.support import MONDAY, handrail, of_kind


def french(**table):
    return {"languages": {"fr": table}}


def reply_to(step):
    return of_kind(step.effects, "message")[0]


@pytest.mark.parametrize("left_out", [None, "risk", "help_resources", "actions", "messages"])
async def test_a_message_is_wholly_translated_or_wholly_english(living, left_out):
    table = {
        "risk": {"when_unstaffed": "Personne ne lit."},
        "help_resources": ["Appelle le 3114."],
        "actions": {"all_right": "Ça va"},
        "messages": {"safety.resources": {"when": {"asked": "{watching}\n{resources}"}}},
    }
    table.pop(left_out, None)
    english, theirs = await living(), await living(french(**table))
    await theirs.send("settings", language="fr-CA")
    usual, reply = [reply_to(await each.send("help_requested")) for each in (english, theirs)]
    expected = (usual.text, usual.actions[0].label)
    if left_out is None:
        expected = ("Personne ne lit.\n• Appelle le 3114.", "Ça va")
    assert (reply.text, reply.actions[0].label) == expected


async def test_the_sections_of_one_notification_share_a_language(living):
    changed = {key: {"text": "A new week."} for key in ("weekend.kept", "weekend.back")}
    life = await living({"messages": changed | {"weekend.gap": {"text": "A new week."}}})
    await life.send("settings", language="es")
    await life.moods(1, [7] * 8)
    (monday,) = [each for each in await life.messages() if "A new week." in each.text]
    assert "briefing.plan" in monday.keys
    assert "log your mood" in monday.text
    assert "anotar tu ánimo" in (await life.messages("briefing.plan"))[0].text


@pytest.mark.parametrize(("tone", "opening"), [("firm", "Arrête"), ("gentle", "(Building|You)")])
async def test_a_missing_gentle_twin_never_lets_the_firm_words_through(living, tone, opening):
    titles = {name: {"title": "jouer"} for name in Profile.load().catalogue}
    table = {"messages": {"build.firm": {"text": "Arrête: {building}."}}, "catalogue": titles}
    life = await living(french(**table, actions={"done": "Fait: {task}"}))
    await life.send("settings", language="fr", tone=tone)
    await life.send("activity", activity="building", minutes=260)
    assert re.match(opening, (await life.messages("build.firm"))[0].text)


async def test_changed_help_lines_are_never_replaced_by_the_shipped_spanish_ones(living):
    profile = {"help_resources": ["Call 555 0100."]}
    life = await living(profile)
    await life.send("settings", language="es")
    step = await life.send("help_requested")
    assert reply_to(step).text.endswith("• Call 555 0100.")
    assert step.status.help_resources == ["Call 555 0100."]
    check = checked("languages", load_program(profile))
    assert check.counterexample is None
    assert "es lacks these, so English is sent: help_resources." in check.claim


def test_verify_finds_a_translated_help_line_that_comes_too_late():
    wordy = {"safety.follow_up": {"text": "Hola. " * 30 + "{resources}"}}
    check = checked("languages", load_program({"languages": {"es": {"messages": wordy}}}))
    assert "in es, in safety.follow_up" in check.counterexample


def test_a_page_with_no_translation_is_wholly_english_and_is_listed_once():
    profile = Profile.load(french(actions={"later": "Plus tard"}))
    assert profile.page_languages() == {"en": "English", "es": "Español"}
    assert profile.page_words("fr").date("2025-03-03") == "Monday 3 March"
    assert [each for each in lacking(profile)["fr"] if "words.page" in each] == ["words.page"]


def test_a_region_is_laid_over_its_language_and_both_are_stored():
    tables = {"es": {"actions": {"later": "Luego"}}, "es-AR": {"actions": {"keep": "Guardala"}}}
    profile = Setup.restore(load_program({"languages": tables}).as_json).profile
    labels = profile.in_language("es-AR").actions
    assert (labels.keep, labels.later, labels.not_today) == ("Guardala", "Luego", "Hoy no")
    assert profile.in_language("es-MX").actions.keep == "Sí, guárdala"


def test_a_language_may_have_more_plural_forms_than_english():
    forms = {"one": "{n} nagranie", "few": "{n} nagrania", "other": "{n} nagrań"}
    profile = Profile.load({"languages": {"pl": {"words": {"counts": {"recordings": forms}}}}})
    counted = [profile.in_language("pl").words.counted(n, "recordings") for n in (1, 22, 5)]
    assert counted == ["1 nagranie", "22 nagrania", "5 nagrań"]


async def test_a_machines_own_message_can_be_translated():
    machine = {
        "name": "dose",
        "initial": "waiting",
        "params": {"spoons": 1.5},
        "states": {"waiting": {"on": {"app_opened": {"do": [{"say": "dose.due"}]}}}},
        "messages": {"dose.due": {"text": "{spoons} spoons, {name}."}},
    }
    assert lacking(load_program(None, [machine]).profile)["es"] == ['messages."dose.due".text']
    profile = {"languages": {"es": {"messages": {"dose.due": {"text": "{spoons} cucharas."}}}}}
    async with Controller(
        ":memory:", profile=profile, machines=[machine], clock=VirtualClock(MONDAY)
    ) as coach:
        assert reply_to(await coach.send({"type": "app_opened"})).text == "1.5 spoons."
        await coach.send({"type": "settings", "language": "es"})
        assert reply_to(await coach.send({"type": "app_opened"})).text == "1,5 cucharas."


@pytest.mark.parametrize(
    ("wording", "name", "text"),
    [
        ("Thank you, {name}.", "Ana", "Thank you, Ana."),
        ("Thank you, {name}.", " ", "Thank you."),
        ("Hi {name}, thank you.", "", "Hi, thank you."),
        ("Saved. {name}, thank you.", "", "Saved. Thank you."),
        ("{name}, ¿qué tal?", "", "¿Qué tal?"),
        ("{{name}} is {name}", "{tasks.__class__}\n\ufffc\ufff91\ufffb", "{name} is {tasks.__class__} 1\ufffb"),
    ],
)  # fmt: skip
async def test_a_name_stays_text_and_may_be_missing(living, wording, name, text):
    life = await living({"messages": {"reply.support": {"text": wording}}})
    await life.send("settings", name=name)
    assert reply_to(await life.send("support_contacted")).text == text


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        (french(messages={"low.concern": {"text": "Courage."}}), "must give the help resources"),
        (french(messages={"low.concern": {"when": {"silent": "Ho"}}}), "must give the help"),
        (french(messages={"build.firm": {"tags": []}}), "has the tags of the English message"),
        (french(messages={"low.morning": {"text": "{tasks.x}"}}), "unknown placeholder"),
        (french(messages={"low.mornin": {"text": "Ho"}}), 'mean \'messages."low.morning".text'),
        (french(messages={"low.morning": {"text": []}}), "should have at least 1"),
        (french(actions={"done": "{tâche}"}), "languages.fr.actions.done: unknown placeholder"),
        (french(actions={"done": "a\0"}), "holds a NUL"),
        (french(help_resources=[]), "languages.fr.help_resources: tuple should have at least"),
        (french(gate={"notifications_a_day": 99}), "languages.fr.gate.notifications_a_day: unk"),
        (french(ramps={"post_binge": ["Un"]}), "one note for each of its 5 days"),
        (french(words={"counts": {"day": {"one": "un"}}}), "day.other: is required"),
        (french(words={"page": {"moods": {"names": ["Un"]}}}), "moods.names: give 5 texts"),
        (french(words={"page": {"problems": {"other": "{x}"}}}), "other: unknown placeholder"),
        (french(words={"page": {"counts": {"days": {"one": "un"}}}}), "days.other: is required"),
        (french(words={"page": {"dates": {"day": "HH:mm"}}}), "is not a pattern for a date"),
        (french(words={"report": {"page": "Non"}}), "words.report.page: unknown name"),
        ({"words": {"page": {"tabs": "Tabs"}}}, "words.page.tabs.today: should be"),
        ({"words": {"page": {"counts": {"days": "days"}}}}, "words.page.counts.days: should be"),
        ({"words": {"page": {"tabs": {"tody": "Now"}}}}, "did you mean 'today'"),
        ({"languages": {"French": {}}}, "a language is written like"),
        ({"languages": {"zzz": {}}}, "name a close one as words.locale"),
        ({"languages": {"en": {}}}, "English is the rest of the profile"),
        ({"languages": {"fr": 3}}, "languages.fr: should be a valid dictionary"),
        ({"words": {"answers": {"cap_reached": "{limit}"}}}, "this has: {cap}"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_translation_is_refused_with_its_place(changes, error):
    with pytest.raises(ProfileError, match=re.escape(error)):
        Profile.load(changes)


def test_a_profiles_mistakes_are_listed_all_at_once():
    changes = {
        "gates": {},
        "gate": {"notifications_a_day": -1, "stale": 1},
        "catalogue": {"skincare": False},
        "messages": {"build.firm": {"tags": [], "text": "{x}"}},
        **french(actions={"don": "Fait"}),
    }
    with pytest.raises(ProfileError) as refused:
        Profile.load(changes)
    assert [line.split()[1] for line in str(refused.value).splitlines()] == [
        *("gates:", "gate.stale:", "gate.notifications_a_day:", "ramps.depression_recovery"),
        *('messages."build.firm":', 'messages."build.firm":', "languages.fr.actions.don:"),
    ]


async def test_an_empty_catalogue_offers_only_the_hosts_tasks(living, tmp_path):
    written = handrail("profile", "--empty").stdout
    (tmp_path / "own.toml").write_text(written.replace("# scales", "scales"), "utf-8")
    life = await living(tmp_path / "own.toml")
    await life.moods(1, [7] * 8 + [None, 7, 7, 7, 2, 2, 2, 2, 7, 7, 7, 7])
    assert {task for each in await life.messages() for task in each.tasks} == {"mood_log", "scales"}


def test_the_texts_to_translate_are_all_that_a_language_needs(tmp_path):
    _advice, *lines = handrail("profile", "--language", "fr").stdout.splitlines()
    (tmp_path / "fr.toml").write_text("\n".join(x.removeprefix("# ") for x in lines), "utf-8")
    assert lacking(Profile.load(tmp_path / "fr.toml"))["fr"] == []
