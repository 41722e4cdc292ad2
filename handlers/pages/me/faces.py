"""The five faces by which a mood is chosen and shown."""

FACES = (2, 4, 6, 8, 10)


def face_of(score: float) -> int:
    """The nearest of the five faces. Halves go up, so Daylio's 1, 3, 5, 8 and 10 get one each."""
    return 1 + sum(score >= limit for limit in (3, 5, 7, 9))
