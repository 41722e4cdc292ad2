"""A cohort's timeline: a row for each subject, with mood as a line over bands of mode."""

import warnings
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from handrail.fsm.errors import InputError, extra, writing
from handrail.handlers.simulation.life import Life
from handrail.handlers.simulation.summary import CAVEAT, RESTING
from handrail.handlers.simulation.tables import heading

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from handrail.handlers.simulation.cohort import Cohort

MOST_ROWS = 30
# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = {
    "director": "#009E73",
    "caretaker": "#CC79A7",
    "work_stress": "#E69F00",
    "weekend": "#56B4E9",
    "recovery_ramp": "#0072B2",
    RESTING: "#BBBBBB",
}
# The routine modes are pale, so that the eye goes to the others.
_OPACITY = {"director": 0.2, "weekend": 0.6, "recovery_ramp": 0.85}
_INK, _GREY = "#1A1A1A", "#5F5F5F"
_BAND = 0.76  # of a row's height; the rest holds the marks of episodes
_STYLE = {"svg.hashsalt": "handrail", "text.parse_math": False, "font.size": 9}


def check_drawable(path: Path) -> None:
    if path.suffix.lower() not in (".svg", ".png"):
        raise InputError(f"{path}: a picture's name must end in .svg or .png")
    with extra("report", "a picture"):
        import matplotlib  # noqa: F401


def draw(cohort: "Cohort", path: Path) -> None:
    check_drawable(path)
    from matplotlib import style

    picture, kind = BytesIO(), path.suffix.lower()[1:]
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in another script
        undated = {"Date": None} if kind == "svg" else None
        _figure(cohort).savefig(picture, format=kind, dpi=130, metadata=undated)
    with writing(path):
        path.write_bytes(picture.getvalue())


def _figure(cohort: "Cohort") -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator

    order = list(cohort.by_persona)
    lives = sorted(cohort.lives[:MOST_ROWS], key=lambda life: order.index(life.persona))
    row_inches = max(0.45, min(1.6, 5.4 / len(lives)))
    figure = Figure(figsize=(11, 1.6 + row_inches * len(lives)), layout="constrained")
    axes = figure.add_subplot()
    for row, life in enumerate(lives):
        _draw_life(axes, life, -row)
    axes.set(xlim=(0, cohort.days), ylim=(0.95 - len(lives), 1), xlabel="day")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 3, 5, 10]))
    axes.set_yticks([_BAND / 2 - row for row in range(len(lives))], [x.subject for x in lives])
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    shown = f"; the first {len(lives)} are shown" if len(lives) < cohort.summary.subjects else ""
    axes.set_title(CAVEAT, loc="right", color=_GREY, fontsize=9)
    axes.set_title(heading(cohort) + shown, loc="left", fontweight="bold", fontsize=10)
    key = [
        *(Patch(facecolor=c, alpha=_OPACITY.get(m, 1), label=m) for m, c in COLOURS.items()),
        Line2D([], [], color=_INK, linewidth=1, label="mood"),
        Line2D([], [], color=_GREY, marker="v", markersize=4, linestyle="", label="episode opens"),
    ]
    if any(life._is_agent for life in lives):
        key.append(Line2D([], [], color=_INK, linestyle=":", label="agent's coherence × 10"))
    figure.legend(handles=key, loc="outside lower center", ncols=5, frameon=False)
    return figure


def _draw_life(axes: "Axes", life: Life, base: float) -> None:
    def height(mood: float) -> float:
        return base + _BAND * (0.02 + 0.096 * mood)

    for mode, colour in COLOURS.items():
        bars = [(start, end - start) for start, end, each in life.modes if each == mode]
        opacity = _OPACITY.get(mode, 1)
        axes.broken_barh(bars, (base, _BAND), facecolor=colour, alpha=opacity, linewidth=0)
    axes.plot(
        [day + 0.5 for day in range(len(life.moods))],
        [height(mood) for mood in life.moods],
        color=_INK,
        linewidth=1.2 if life._is_agent else 0.9,
        linestyle=":" if life._is_agent else "-",
        marker="." if len(life.moods) == 1 else "",
    )
    # Every weekend opens an episode, which its band already shows.
    opened = [day for day, name in life.episodes if name != "weekend_regression"]
    axes.plot(opened, [base + _BAND + 0.06] * len(opened), "v", color=_GREY, markersize=3)
    for mood in (1, 10):
        axes.annotate(
            str(mood),
            (len(life.moods), height(mood)),
            xytext=(3, 0),
            textcoords="offset points",
            va="center",
            color=_GREY,
            fontsize=7,
            annotation_clip=False,
        )
