"""Measures both readers on held_out/. Prints counts only, so that nobody tunes on a miss."""

from statistics import median
from time import perf_counter

from labelled import entries

from handrail.text import TextReader, make_reader


def flagged(reader: TextReader, label: str, texts: list[str]) -> str:
    count = sum(getattr(reader(text), label) for text in texts)
    return f"{count} of {len(texts)} ({count / len(texts):.0%})"


def milliseconds(reader: TextReader, texts: list[str]) -> str:
    def one(text: str) -> float:
        start = perf_counter()
        reader(text)
        return perf_counter() - start

    return f"{median(map(one, texts)) * 1000:.1f} ms"


def main() -> None:
    readers = [make_reader("phrases"), make_reader("model")]
    short, posts = entries("held_out", "neither_sentences"), entries("held_out", "neither_posts")
    joined = [" ".join((posts * 2)[start : start + 4]) for start in range(len(posts))]
    rows = [
        ("Risk caught, sentences", "risk", entries("held_out", "risk_sentences")),
        ("Risk caught, posts", "risk", entries("held_out", "risk_posts")),
        ("False risk, sentences", "risk", short),
        ("False risk, posts", "risk", posts),
        ("False risk, four posts joined", "risk", joined),
        ("Doubt caught, sentences", "doubt", entries("held_out", "doubt_sentences")),
        ("False doubt, sentences and posts", "doubt", short + posts),
    ]
    print("| | Phrases | Phrases and model |\n|---|---|---|")
    for title, label, texts in rows:
        print(f"| {title} | {' | '.join(flagged(each, label, texts) for each in readers)} |")
    longest = " ".join(f"{day}: {post}" for day, post in enumerate(posts * 10))[:100_000]
    for title, texts in [
        ("a sentence", short),
        ("a post", posts),
        ("100,000 characters", [longest]),
    ]:
        print(f"| Time for {title} | {' | '.join(milliseconds(each, texts) for each in readers)} |")


if __name__ == "__main__":
    main()
