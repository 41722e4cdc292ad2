"""How the desk and a person's history compare what is searched for."""

import unicodedata

# Unicode does not take these for a letter with an accent.
_PLAINER = str.maketrans("øłđðħıŧ", "olddhit") | str.maketrans({"æ": "ae", "œ": "oe", "þ": "th"})


def folded(text: str) -> str:
    """So that a search for `zoe` finds Zoë, and `soren` Søren."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold()).translate(_PLAINER)
    return "".join(each for each in letters if not unicodedata.combining(each))
