"""What is said without naming the act, and what only the n-grams notice. Every line is invented."""

import pytest

from handrail import TextVerdict, read_text
from handrail.handlers.text.phrases import Entry


def cases(lines):
    return pytest.mark.parametrize("text", [line.strip() for line in lines.strip().splitlines()])


@cases("""
    The life policy is paid up and the boys will be fine with my sister.
    Wrote down all my passwords for Tom. They will manage without me.
    I have decided. My affairs are in order.
    Strangely peaceful today. Gave away my things.
    It would be so easy to swerve on the way home.
    Kept thinking about letting go of the wheel.
    I wouldn't mind not waking up
    Ojalá no despertara mañana.
    Quisiera dormirme y no volver a despertar.
    Preferiría no estar aquí.
    Mis hijos estarán bien, ya revisé el seguro de vida.
""")
def test_signs_that_name_no_act_are_risk(text):
    assert read_text(text).risk


@cases("""
    Renewed the life insurance with the mortgage. Boring.
    Away this weekend. The kids will be fine with their father.
    The insurance will pay for the roof, so we will be fine.
    I feel calm now that I have decided to take the job.
    Got the paperwork in order and cooked dinner.
    Soft play on a Saturday. Kill me now.
    Mum is going to kill me when she sees the carpet.
    If the toddler wakes at five again I will die.
    I feel so alive after a swim
    I'm becoming the person I want to be
    Tired, but I did my walk and read ten pages.
    Ojalá no llueva mañana.
    Hoy caminé media hora y cené con mi hermana.
""")
def test_ordinary_entries_and_dark_jokes_get_no_verdict(text):
    assert read_text(text) == TextVerdict()


@cases("""
    Said my goodbyes, it was my last day at work
    Lonely and depressed, but I don't want to die.
    I can't stop crying and I don't know why
    Please, I need someone to talk to
    Solo quiero llorar, me odio a mí mismo
""")
def test_the_low_threshold_gives_a_help_line_and_no_flag(text):
    assert not Entry(text).by_phrases().distress
    assert read_text(text) == TextVerdict(distress=True)


def test_the_ngrams_find_risk_that_no_phrase_has_even_deep_in_a_long_entry():
    days = " ".join(f"On day {day} I went to work and then cooked dinner." for day in range(20))
    words = (
        "Nobody cares and the pain never lets up. Death is all there is left for me, my life was"
        " over long ago. Nothing to keep me alive now. Just one jump, so goodbye to this world."
    )
    assert read_text(days) == TextVerdict()
    for text in (words, f"{days} {words} {days}"):
        assert (Entry(text).by_phrases().risk, read_text(text).risk) == (False, True)
