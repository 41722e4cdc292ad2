"""Times awkward entries, and fails if four times the text takes ten times as long."""

from collections.abc import Callable
from time import process_time

from handrail import read_text
from handrail.handlers.text import count_terms

FILLERS = [
    *["\u0301\u0316", "\u0f73", "a", "ab", " ", "\n", ".", "s*", "k i ", "\ufdfa"],
    *["<b>", "<", "<a x='", "<a x=y ", "&#9", "&amp;"],
    *["i want to ", "not suicidal ", "she is suicidal ", "wrote a note ", "no quiero morir "],
]
READERS: dict[str, Callable[[str], object]] = {
    "read_text": read_text,
    "count_terms": lambda text: count_terms(text, ["aaab", "i want to go"]),
}
SHORT, LONG, MOST_RATIO = 25_000, 100_000, 10
NOISE_SECONDS = 0.01


def seconds(read: Callable[[str], object], filler: str, length: int) -> float:
    text = "x" + filler * (length // len(filler)) + "x"
    start = process_time()
    read(text)
    return process_time() - start


def main() -> None:
    read_text("compile the lists first")
    for name, read in READERS.items():
        times = {each: (seconds(read, each, SHORT), seconds(read, each, LONG)) for each in FILLERS}
        ratios = {each: long / max(short, NOISE_SECONDS) for each, (short, long) in times.items()}
        slowest, steepest = max(times, key=lambda each: times[each][1]), max(ratios, key=ratios.get)
        print(
            f"{name}: slowest {times[slowest][1]:.2f} s on {slowest!a},"
            f" steepest {ratios[steepest]:.1f} times on {steepest!a},"
            f" {times[FILLERS[0]][1]:.2f} s on stacked accents"
        )
        if ratios[steepest] > MOST_RATIO:
            raise SystemExit(f"{name} is not linear on {steepest!a}")


if __name__ == "__main__":
    main()
