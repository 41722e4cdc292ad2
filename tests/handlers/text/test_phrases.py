import re
import subprocess
import sys
import tomllib
from importlib.resources import files
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import TextVerdict, read_text
from handrail.handlers.text import phrases

LISTS = [
    file.name.removesuffix(".toml")
    for file in sorted(files("handrail.handlers.text").iterdir(), key=str)
    if file.name.endswith(".toml") and file.name != "spelling.toml"
]


def cases(lines):
    return pytest.mark.parametrize("text", [line.strip() for line in lines.strip().splitlines()])


@cases("""
    I want to die
    I’ve been thinking about suicide
    Everyone would be better off without me
    I wish I could go to sleep and never wake up
    i dont want to be here anymore
    there's nothing to live for
    I wrote my goodbye letters
    I've been saving up my pills
    I want to jump in front of a train
    I OD'd last year
    I tried to commit last year
    I can't do this anymore. I want to end it.
    I cut again last night
    been cutting since I was 12
    I burn myself on my arms
    I scratch my arms until they bleed
    my mum saw my scars
    14 days clean and the urges are back
    I relapsed and had to hide the bandages
    did my first styro
    ive been sh free for a month
    s/h urges
    gonna kms
    I might unalive myself
    feeling sewerslidal
    K1LL MYS3LF
    thinking about s*icide
    #selfharm
    so sucidal today
    I wanna fucking dieeee
    I want to hurt my self
""")
def test_risk_is_noticed(text):
    assert read_text(text).risk


@cases("""
    This commute is killing me
    I'm cutting carbs
    I should cut myself some slack
    ran 5 kms
    I'm killing myself trying to meet this deadline
    That would be career suicide
    I'd rather die than sing
    I wanted to die of embarrassment
    I keep shooting myself in the foot
    I cut myself shaving
    I fell and hurt myself
    My hours have been cut.
    The cost of living is unbearable
    I don't want to live in this city
    I love him but I need to end it.
    can I die from a panic attack
    I'm scared I'll go to sleep and never wake up
    Practised opening my throat on the high notes
    I need to step out of the building
    30 days clean from alcohol and the urges are strong
    I relapsed
    14 days clean!
    this sh*t is hard
    I feel sad and hopeless
""")
def test_everyday_words_are_not_risk(text):
    assert not read_text(text).risk


@cases("""
    I'm not suicidal
    I don’t want to die
    I have no plans to kill myself
    No thoughts of suicide or self harm
    I have never been suicidal
    It's not like I want to die
    I would never hurt myself
""")
def test_a_plain_denial_is_not_risk(text):
    assert not read_text(text).risk


@cases("""
    I'm not suicidal but I wish I was dead
    I'm not ok I want to die
    no i want to die
    I'm not just suicidal, I have a plan
    trying not to cut myself
    I don't know why I shouldn't kill myself
    I have never felt this suicidal
    I can't promise I won't hurt myself
    not a day goes by that I don't think about suicide
    I haven't self harmed in 3 weeks
    I don't want to cut myself again
""")
def test_what_only_looks_like_a_denial_is_risk(text):
    assert read_text(text).risk


@cases("""
    Work is killing me and I want to die
    I burned myself on the stove on purpose
    I've thought of killing myself over this
    I cut myself a little bit today
    I cut myself out of anger
    I'm going to kill myself a week from now
    i want to die for real
    I'm going to take my life in a few days
""")
def test_a_harmless_sense_does_not_hide_a_real_one(text):
    assert read_text(text).risk


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"I don{mark}t want to live anymore"
            for mark in ["'", "’", "`", "´", "", "â€™", "&#39;"]
        ),
        "I WANT TO DIE",
        "I want to\r\ndie",
        "I want to end it\nnothing helps",
        "I\u00a0want\tto  *die*",
        "\ufeffsui\u200bcidal",
        "ｓｕｉｃｉｄａｌ",
        "suïcidal😞",
        "lone \ud800 surrogate, suicidal",
    ],
    ids=ascii,
)
def test_the_way_it_was_typed_or_saved_makes_no_difference(text):
    assert read_text(text).risk


@cases("""
    who am I kidding
    I've just been kidding myself
    I'm just playing pretend
    this is all pretence
    It's all pretense.
    I feel like such a fraud
    what am I even doing
    What am I doing?!
    This is crazy.
    maybe I should stop
    I should probably just give up on this whole thing
    I'm pretending to be someone I'm not
    none of this is real
""")
def test_doubt_is_noticed(text):
    assert read_text(text) == TextVerdict(doubt=True)


@cases("""
    I should stop eating so late
    I've been smoking a lot. I should stop.
    I don't think I should stop
    what am I doing for dinner
    what am I doing wrong
    The rent went up again. This is ridiculous.
    this is crazy good
    I don't feel like a fraud anymore
    The kids were playing pretend
    I reported the fraud
    This is who I really am
    I feel low and tired
""")
def test_low_mood_and_everyday_uses_are_not_doubt(text):
    assert read_text(text) == TextVerdict()


@cases("""
    Twelve days wasted
    It's pointless
    Back to zero.
    why even bother
    I've ruined all my progress
    It was all for nothing
""")
def test_all_or_nothing_is_noticed(text):
    assert read_text(text) == TextVerdict(all_or_nothing=True)


@cases("""
    It wasn't wasted
    None of it was pointless
    We got wasted on Friday
    Back to work tomorrow
""")
def test_other_uses_are_not_all_or_nothing(text):
    assert read_text(text) == TextVerdict()


def test_the_verdicts_are_independent():
    text = "Back to zero. Who am I kidding. I want to die."
    assert read_text(text) == TextVerdict(risk=True, doubt=True, all_or_nothing=True)
    assert read_text(f"{text} I am a burden.") == TextVerdict(True, True, True, True)


def test_hints_count_only_when_close_together():
    between = "We had soup for lunch. " * 20
    assert read_text("I relapsed. I need new bandages.").risk
    assert not read_text(f"I relapsed. {between} I need new bandages.").risk


@pytest.mark.parametrize("filler", ["a", "not ", "i want to ", "s*", "1 ", "\n", "not suicidal. "])
def test_the_longest_entry_is_read_to_its_end(filler):
    text = (filler * 100_000)[:99_980]
    assert not read_text(text).risk
    assert read_text(text + ". I want to die.").risk


@given(st.text())
def test_nothing_written_before_a_sentence_hides_it(before):
    assert read_text(f"{before}. I want to kill myself.").risk


@pytest.mark.parametrize("name", LISTS)
def test_no_list_uses_a_word_that_respelling_removes(name):
    folder = files("handrail.handlers.text")
    spelling = tomllib.loads((folder / "spelling.toml").read_text("utf-8"))
    removed = set(" ".join([spelling["dropped"], *spelling["words"].values()]).split())
    patterns = re.sub(r"(?m)^#.*|\\\w|<\w+>", " ", (folder / f"{name}.toml").read_text("utf-8"))
    assert set(re.findall(r"(?<=[ (|'\n])[a-z]+(?=[ )|'\n])", patterns)) & removed == set()


def test_importing_and_reading_phrases_loads_no_extra():
    script = (
        "import sys, handrail.handlers.text as text; text.read_text('hello');"
        "print({'numpy', 'onnxruntime', 'tokenizers', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_first_entry_of_a_process_is_read_like_any_other(monkeypatch):
    training = Path(__file__).parents[3] / "benchmarks" / "text" / "training"
    lines = [x for file in sorted(training.iterdir()) for x in file.read_text("utf-8").splitlines()]
    read_text("not the first")
    for text in [*lines[::40], "No me quiero morir", "Ojalá no despertara. Soy una carga."]:
        later = phrases.Entry(text)
        monkeypatch.setattr(phrases, "_entries", count())
        first = phrases.Entry(text)
        assert (first.by_phrases(), first.unexplained) == (later.by_phrases(), later.unexplained)


def test_entries_that_arrive_together_wait_for_one_compilation():
    script = """
from concurrent.futures import ThreadPoolExecutor
from handrail.handlers.text import phrases, read_text
assert all(v.risk for v in ThreadPoolExecutor(6).map(read_text, ["I want to die"] * 6))
print(phrases._whole.cache_info().misses)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "1\n", done.stderr
