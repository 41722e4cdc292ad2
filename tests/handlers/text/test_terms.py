import pytest

from handrail.handlers.text import count_terms


@pytest.mark.parametrize(
    ("text", "terms", "count"),
    [
        ("Dave, DAVE and dave's coat", ["Dave"], 3),
        ("Davey met McDave", ["dave"], 0),
        ("daddy’s boy", ["Daddy's boy"], 1),
        ("daddy's boy", ["Daddy’s boy"], 1),
        ('the "old" me', ["the “old” me"], 1),
        ("the old\n  me", ["old me"], 1),
        ("old me", ["old", "old me", "OLD ME"], 1),
        ("old men", ["old", "old me"], 1),
        ("Rene\u0301 and RENÉ", ["René"], 2),
        ("anything", [".*", "any.hing", "(", "\\"], 0),
        ("Mr. C++ (again)", ["c++", "(again)", "mr."], 3),
        ("some words", ["", "  "], 0),
        ("some words", [], 0),
    ],
)
def test_terms_are_counted_as_literal_whole_words(text, terms, count):
    assert count_terms(text, terms) == count
