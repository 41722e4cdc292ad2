from enum import StrEnum


class Audience(StrEnum):
    """Whom the page is written for."""

    OPERATOR = "operator"
    PERSON = "person"
