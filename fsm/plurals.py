"""Counts in English, for operators. What a person reads is counted in their own language."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
