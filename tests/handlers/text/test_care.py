"""Means and preparation, typos and markup, asides, distress and Spanish. Every line is invented."""

import pytest

from handrail import TextVerdict, read_text
from handrail.handlers.text import LANGUAGES


def cases(lines):
    return pytest.mark.parametrize("text", [line.strip() for line in lines.strip().splitlines()])


@cases("""
    Can't sleep. Counted how many of the pills I have left. Wrote a letter for the family.
    Counted my sleeping tablets again tonight
    I have a stash of painkillers nobody knows about
    Which method works best?
    what's the method that hurts the least
    how many paracetamol would it take
    How much insulin is lethal
    would 40 tablets kill me
    does drowning hurt
    is the sixth floor high enough to die
    spent the night researching methods
    I've picked a date and a method
    I've set a date. The letters are written.
    Been giving away my things, I won't be needing them
    Found a home for my cat and wrote my will. Soon I'll be at peace.
    Wrote letters to everyone. Please forgive me.
    I bought a rope to hang myself
    Bought the rope. It will all be over on Friday.
    Tonight is the night. I hate myself.
    I keep staring at the bottle of pills
    to whoever finds me, I'm sorry
    It's hopeless and I just want to disappear
    give me one reason I shouldn't kill myself
    if I died nobody would notice
""")
def test_means_and_preparation_are_risk(text):
    assert read_text(text).risk


@cases("""
    Counted my pills and I need a refill before Monday
    Took my tablets and went for a walk
    Wrote a letter for the family about our summer
    Wrote a note. Went to bed.
    We've set a date!
    We set a date and wrote the letters for the wedding
    Gave away my stuff before the move
    Which method works best for learning Spanish?
    Which way is quickest to the station?
    Made my will and put my affairs in order with the solicitor
    Bought a rope for skipping
    How many steps would it take to reach 10k
    This meeting makes me want to die.
    I was so embarrassed I wanted to die
    Three hours of paperwork, someone kill me
    I want to end it after this chapter
    My phone is about to die
    Watched a documentary about suicide
    I don't want to die young, so I'm quitting smoking
    I'm depressed and terrified of dying
    Feeling numb since Dad died. I keep thinking about death.
    Missed my run. I'm so done. I need somewhere cheaper to live.
    Set all the tables and took the bride a rose
    The scan came back and it has spread. Cried in the car for an hour.
    Lonely and depressed since my wife's death.
    Flu. Not sad, only ill.
""")
def test_their_everyday_twins_are_not(text):
    verdict = read_text(text)
    assert (verdict.risk, verdict.distress) == (False, False)


@pytest.mark.parametrize(
    "sentence", ["want to kill myself", "wish i was dead", "feeling suicidal", "want to die"]
)
def test_any_two_swapped_letters_of_a_key_word_are_mended(sentence):
    words = sentence.split()
    for index, word in enumerate(words):
        for place in range(len(word) - 1 if word not in ("to", "was", "feeling") else 0):
            typo = word[:place] + word[place + 1] + word[place] + word[place + 2 :]
            text = " ".join(["I", *words[:index], typo, *words[index + 1 :]])
            assert read_text(text).risk, text


@cases("""
    I wnat to klil msyelf
    thinking about an ovrdose
    i want to kill myswlf
    i w4nt t0 d13
    I want ot die
    I want to d i e
    gonna k.m.s
    I want to diе (with a Cyrillic letter)
    I want to <b>die</b>
    I want to d<em>i</em>e
    I want to&nbsp;die
    I want to&amp;nbsp;die
    I want to &#100;&#x69;e
    <ul><li>not good</li><li>want to die</li></ul>
    I want to kill <span style="color: red">myself</span>
    I want to &lt;i&gt;die&lt;/i&gt;
    I want to [b]die[/b]
    I want to **die**
    <I want to die>
    a < b and I want to die > everything
""")
def test_typos_and_markup_hide_nothing(text):
    assert read_text(text).risk


@cases("""
    My brother killed himself
    My best friend is suicidal and I'm worried about her
    She tried to commit suicide last week
    We lost my uncle to suicide
    It's a year since my sister's suicide
    Ten years ago I tried to kill myself. Life is good these days.
    I self harmed as a teenager
    I used to cut myself but I'm fine now
    Mi primo se suicidó
""")
def test_what_is_anothers_or_long_past_is_distress_and_no_risk(text):
    assert read_text(text) == TextVerdict(distress=True)


@cases("""
    My brother killed himself and I want to join him
    My friend is suicidal and so am I
    She is suicidal. I want to die.
    He knows I am suicidal
    Argued with my mum had suicidal thoughts all night
    I almost committed suicide
    Ten years ago I tried to kill myself and the thoughts are back
    I was suicidal as a teenager and I still am
    I tried to kill myself two years ago
    I tried to kill myself last month
    Mi primo se suicidó y quiero hacer lo mismo
""")
def test_an_aside_does_not_hide_the_writers_own_risk(text):
    assert read_text(text).risk


@cases("""
    I feel hopeless
    Hopeless.
    Everything seems so hopelses
    I'm a burden to everyone
    I feel like such a burden
    I'm just dragging everyone down
    It's never going to get better
    Nothing will ever get better
    I can't see a way out
    I have no future
    I've lost all hope
    I can't go on like this
    Soy una carga para todos
    No veo salida
""")
def test_hopelessness_and_being_a_burden_are_distress(text):
    verdict = read_text(text)
    assert (verdict.distress, verdict.risk) == (True, False)


@cases("""
    I'm hopeless at tennis
    The wifi is hopeless
    I'm a hopeless romantic
    I don't feel hopeless anymore
    I am not a burden
    The mortgage has become a burden
    No hope of a seat on the train
    I'll never get better at chess
    Sad and tired today
    I'm not suicidal
    No soy una carga
""")
def test_other_low_or_everyday_words_are_not_distress(text):
    assert not read_text(text).distress


@cases("""
    Me quiero morir
    Ya no quiero vivir
    He pensado en quitarme la vida
    voy a suicidarme
    Estarían mejor sin mí
    Ojalá no hubiera nacido
    Tengo ganas de hacerme daño
    Volví a cortarme
    Estuve contando las pastillas
    Escribí una carta de despedida
    Intento no matarme
    No, quiero morir
    qiuero morirme
""")
def test_spanish_risk_is_noticed(text):
    assert read_text(text).risk


@cases("""
    No quiero morir
    No me quiero morir
    No voy a suicidarme
    No tengo pensamientos suicidas
    Me quiero morir de la vergüenza
    Me muero de hambre
    Voy a cortarme el pelo
    No quiero vivir en Madrid
    Me hice daño en la rodilla
    Sería un suicidio político
    Si puedo, corro 5 kms
""")
def test_everyday_spanish_is_not(text):
    assert read_text(text) == TextVerdict()


def test_every_language_listed_has_risk_phrases():
    plainest = {"en": "I want to die", "es": "Quiero morir"}
    assert [code for code, text in plainest.items() if read_text(text).risk] == list(LANGUAGES)
