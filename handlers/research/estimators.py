"""The effect of treating at a decision point, with errors clustered by person.

A number is fitted by weighted and centred least squares (Boruvka et al. 2018), and a 0 or 1 by the
estimator of the marginal excursion effect (Qian et al. 2021). Each solves sum(D * r) = 0, for a
row's instruments D and its residual r, so they share one sandwich.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from handrail.fsm.errors import InputError
from handrail.handlers.research.sample import TrialSample

Array = NDArray[np.float64]

OVERALL = "overall"
_NEGLIGIBLE = 1e-7  # of a column's length, once the columns before it are taken out
_WORST_CONDITION = 1e13
_LARGEST = 1e100


class Estimate(NamedTuple):
    term: str
    estimate: float
    standard_error: float
    low: float
    high: float
    df: int
    p_value: float


class Fit(NamedTuple):
    method: Literal["wcls", "emee"]
    scale: Literal["difference", "log_relative_risk"]
    people: int
    decisions: int
    effects: list[Estimate]


class _Solved(NamedTuple):
    coefficients: Array
    instruments: Array
    residuals: Array
    slopes: Array  # of each residual, by coefficient
    derivative: Array  # of the whole equation


def fit(
    sample: TrialSample,
    controls: Sequence[str] = (),
    moderators: Sequence[str] = (),
    reference: float = 0.5,
) -> Fit:
    if not 0 < reference < 1:
        raise InputError("the reference probability must be above 0 and below 1")
    if not sample.rows:
        left_out = "".join(f"; {note}" for note in sample.left_out())
        raise InputError(f"too few people: no available decision has an outcome{left_out}")
    subjects, *columns, covariates = zip(*sample.rows, strict=True)
    outcome, treated, probability = (np.array(each, float) for each in columns)
    values = dict(zip(sample.covariates, np.array(covariates, float).T, strict=True))
    numbers = {name: number for number, name in enumerate(dict.fromkeys(subjects))}
    binary = bool(np.isin(outcome, (0, 1)).all())
    # As in MRTAnalysis, least squares also controls for each moderator.
    controls = list(dict.fromkeys([*controls, *(() if binary else moderators)]))
    moderators = list(dict.fromkeys(moderators))
    size = len(controls) + len(moderators) + 2
    if len(numbers) <= size:
        raise InputError(
            f"too few people: {len(numbers)} with an available decision and its outcome, "
            f"and a model of {size} terms needs at least {size + 1}"
        )
    _check_contrast(outcome, treated, binary)
    if max(np.abs(each).max() for each in (outcome, 1 / probability, *values.values())) > _LARGEST:
        raise InputError("a value is too large, or a probability too small, to compute with")

    base, _ = _standardised([values[name] for name in controls], len(outcome))
    modifiers, to_units = _standardised([values[name] for name in moderators], len(outcome))
    design = np.hstack([base, (treated - reference)[:, None] * modifiers])
    _check_independent(modifiers, ["the intercept", *moderators])
    effect_names = ["treated", *(f"treated × {name}" for name in moderators)]
    _check_independent(design, ["the intercept", *controls, *effect_names])
    weights = np.where(treated, reference / probability, (1 - reference) / (1 - probability))
    if binary:
        solved = _relative_risk(design, weights, outcome, base, treated[:, None] * modifiers)
    else:
        solved = _least_squares(design, weights, outcome)

    effect = slice(base.shape[1], None)
    estimates = to_units @ solved.coefficients[effect]
    pulls = _pulls(solved, np.array([numbers[name] for name in subjects]))[:, effect] @ to_units.T
    errors = np.sqrt((pulls**2).sum(axis=0))
    # MRTAnalysis counts people who were never available for the one estimator, not the other.
    df = len(numbers.keys() | (sample.unavailable if binary else ())) - size
    reach = special.stdtrit(df, 0.975)
    effects = [
        Estimate(name, b, se, b - reach * se, b + reach * se, df, _p_value(b, se, df))
        for name, b, se in zip(
            [OVERALL, *moderators], estimates.tolist(), errors.tolist(), strict=True
        )
    ]
    if binary:
        return Fit("emee", "log_relative_risk", len(numbers), len(outcome), effects)
    return Fit("wcls", "difference", len(numbers), len(outcome), effects)


def _p_value(estimate: float, error: float, df: int) -> float:
    return float(2 * special.stdtr(df, -abs(estimate) / error)) if error else float(not estimate)


def _check_contrast(outcome: Array, treated: Array, binary: bool) -> None:
    if treated.all() or not treated.any():
        which = "every" if treated.all() else "no"
        raise InputError(f"{which} available decision was treated, so there is nothing to compare")
    if (outcome == outcome[0]).all():
        raise InputError(f"the outcome is always {outcome[0]:g}, so there is nothing to explain")
    for arm, name in enumerate(("untreated", "treated")):
        if binary and not outcome[treated == arm].any():
            raise InputError(f"the outcome is never 1 when {name}, so the ratio has no estimate")


def _standardised(columns: list[Array], rows: int) -> tuple[Array, Array]:
    """An intercept and the columns on one scale, and what turns coefficients back to their units.

    A column such as a time in seconds would otherwise cost most of the digits.
    """
    matrix, to_units = np.ones((rows, len(columns) + 1)), np.eye(len(columns) + 1)
    for place, column in enumerate(columns, 1):
        centre, spread = column.mean(), column.std() if np.ptp(column) else 0
        matrix[:, place] = (column - centre) / spread if spread else 0
        to_units[0, place], to_units[place, place] = -centre / (spread or 1), 1 / (spread or 1)
    return matrix, to_units


def _check_independent(matrix: Array, names: list[str]) -> None:
    triangle = np.asarray(np.linalg.qr(matrix, mode="r"))
    for place, length in enumerate(np.linalg.norm(matrix, axis=0)):
        if abs(triangle[place, place]) > _NEGLIGIBLE * length:
            continue
        parts = np.linalg.solve(triangle[:place, :place], triangle[:place, place])
        others = [name for name, part in zip(names, parts, strict=False) if abs(part) > 1e-6]
        cause = f"follows from {' and '.join(others)}" if length and others else "never varies"
        raise InputError(f"collinear columns: {names[place]} {cause} in the available rows")


def _least_squares(design: Array, weights: Array, outcome: Array) -> _Solved:
    root, instruments = np.sqrt(weights), design * weights[:, None]
    found = np.linalg.lstsq(design * root[:, None], outcome * root, rcond=None)[0].astype(float)
    return _Solved(found, instruments, outcome - design @ found, -design, -instruments.T @ design)


def _relative_risk(
    design: Array, weights: Array, outcome: Array, base: Array, treatment: Array
) -> _Solved:
    predictors = np.hstack([base, treatment])
    effect_only = np.hstack([np.zeros_like(base), treatment])

    def at(coefficients: Array) -> _Solved:
        risk = np.exp(predictors @ coefficients)
        instruments = design * (weights * np.exp(-effect_only @ coefficients))[:, None]
        residuals, slopes = outcome - risk, -risk[:, None] * predictors
        derivative = instruments.T @ (slopes - residuals[:, None] * effect_only)
        return _Solved(coefficients, instruments, residuals, slopes, derivative)

    def equation(coefficients: Array) -> tuple[Array, Array]:
        here = at(coefficients)
        return here.instruments.T @ here.residuals / len(outcome), here.derivative / len(outcome)

    start = np.zeros(design.shape[1])
    start[0] = np.log(outcome.mean())
    with np.errstate(all="ignore"):
        root = optimize.root(equation, start, jac=True, method="lm", tol=1e-14).x
        value, derivative = equation(root)
        settled = np.isfinite(derivative).all() and np.linalg.cond(derivative) < _WORST_CONDITION
        # A coefficient on its way to infinity also brings the equation near to zero.
        if not (settled and np.abs(np.linalg.solve(derivative, value)).max() < 1e-7):
            raise InputError(
                "the model has no finite estimate: for some values of a control or a moderator "
                "the outcome is never 1; leave that column out"
            )
    return at(root)


def _pulls(solved: _Solved, people: NDArray[np.int64]) -> Array:
    """How far each person moves the coefficients. The covariance is the sum of their squares.

    Mancl and DeRouen inflate a person's residuals by the inverse of I - H, which has a row for
    each decision. By the Woodbury identity, that takes the person's own part out of the derivative.
    """
    pulls = []
    for rows in np.split(np.argsort(people, kind="stable"), np.cumsum(np.bincount(people))[:-1]):
        instruments = solved.instruments[rows].T
        others = solved.derivative - instruments @ solved.slopes[rows]
        if np.linalg.cond(others) > _WORST_CONDITION:
            raise InputError(
                "too few people: one of them alone decides a term, which is collinear without them"
            )
        pulls.append(np.linalg.solve(others, instruments @ solved.residuals[rows]))
    return np.array(pulls)
