"""The names of the months, in the form that they take in a date."""

from functools import cache

_LANGUAGES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "jänner februar mrz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart april mei juni juli augustus september oktober november december",
    "januari februari mrt april maj juni juli augusti september oktober november december",
    "januar februar marts april maj juni juli august september oktober november desember",
    "stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada"
    " grudnia",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
)


@cache
def _by_prefix() -> dict[str, set[int]]:
    months: dict[str, set[int]] = {}
    for names in _LANGUAGES:
        for month, name in enumerate(names.split(), 1):
            for length in range(3, len(name) + 1):
                months.setdefault(name[:length], set()).add(month)
    return months


def month_named(word: str) -> int | None:
    """The month that a lower-case name or abbreviation stands for, if there is just one."""
    months = _by_prefix().get(word, set())
    return min(months) if len(months) == 1 else None
