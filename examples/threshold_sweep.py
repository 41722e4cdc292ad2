"""How low must a day's mood be to count towards a collapse? Tries each answer on the same people.

Run it: python examples/threshold_sweep.py (it needs the `report` extra, and writes sweep.png)
"""

from matplotlib.figure import Figure

from handrail.simulation import simulate

THRESHOLDS = [2, 3, 4, 5, 6]
PERSONAS = {"prone_to_collapse": "#CC79A7", "overworked": "#E69F00", "steady": "#009E73"}
CAVEAT = "Simulated people show how the controller behaves, not that it helps."


def percent_in_caretaker(threshold: float) -> dict[str, float]:
    profile = {"depression_collapse": {"survival_mood": threshold}}
    # One seed brings the same bad weeks under every profile.
    cohort = simulate(PERSONAS, subjects=6, days=120, seed=1, profile=profile)
    return {
        persona: 100 * summary.days_in_mode["caretaker"] / summary.days
        for persona, summary in cohort.by_persona.items()
    }


def main() -> None:
    results = [percent_in_caretaker(threshold) for threshold in THRESHOLDS]
    for threshold, result in zip(THRESHOLDS, results, strict=True):
        shares = ", ".join(f"{persona} {percent:.1f}%" for persona, percent in result.items())
        print(f"survival_mood {threshold}: {shares}")
    print(CAVEAT)

    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="survival_mood", ylabel="% of time in caretaker")
    for (persona, colour), marker in zip(PERSONAS.items(), "os^", strict=True):
        percents = [result[persona] for result in results]
        axes.plot(THRESHOLDS, percents, color=colour, marker=marker, label=persona)
    axes.set_xticks(THRESHOLDS)
    axes.set_title(CAVEAT, fontsize="medium")
    axes.legend()
    figure.savefig("sweep.png")


if __name__ == "__main__":
    main()
