"""Colours, from Okabe and Ito's palette for colour-blind readers. None carries meaning alone."""

from handrail.diagrams.picture import Picture

INK, MUTED, RULE, PAPER = "#1f2328", "#59636e", "#d1d9e0", "#ffffff"
WASHES = ("#f6f8fa", "#e9edf2")  # for boxes, and in turn for the boxes in them
MARKER = "#fcf9c6"  # behind what differs
GREY = "#6e7781"
GREEN, PURPLE, ORANGE = "#009e73", "#cc79a7", "#e69f00"
SKY, BLUE, RED = "#56b4e9", "#0072b2", "#d55e00"

_BY_NAME = {
    "director": GREEN,
    "caretaker": PURPLE,
    "work_stress": ORANGE,
    "weekend": SKY,
    "recovery_ramp": BLUE,
    "Healthy": GREEN,
    "Warning": ORANGE,
    "Degraded": PURPLE,
    "Critical": RED,
}
_IN_TURN = (BLUE, ORANGE, PURPLE, GREEN, RED, SKY)


def colour_of(picture: Picture, state: str) -> str:
    leaves = [name for name, each in picture.places.items() if not (each.is_box or each.history)]
    place = leaves.index(state) if state in leaves else 0
    return _BY_NAME.get(state) or (_IN_TURN[(place - 1) % len(_IN_TURN)] if place else GREY)


def tint(colour: str, strength: float = 0.18) -> str:
    """The colour thinned with white, for dark text to stand on."""
    channels = bytes.fromhex(colour[1:])
    return "#" + bytes(round(255 - (255 - each) * strength) for each in channels).hex()
