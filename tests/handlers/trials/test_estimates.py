import csv
import json

import numpy as np
import pytest
from scipy import optimize, stats

from handrail.cli import main

HEARTSTEPS = "mimic_heartsteps.csv outcome=logstep_30min treated=intervention"
BINARY = "binary.csv outcome=Y treated=A"


@pytest.fixture
def run(capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments), "--json"])
        printed = capsys.readouterr()
        if ended.value.code:
            assert (ended.value.code, printed.out) == (2, "")
            return printed.err
        return json.loads(printed.out)

    return command


@pytest.mark.parametrize(
    ("data", "model", "published", "df"),
    [
        (HEARTSTEPS, "--control logstep_pre30min --reference-probability 0.6", [0.157444, 0.062221], 34),
        (HEARTSTEPS, "--control logstep_pre30min --control logstep_30min_lag1 --moderator is_at_home_or_work", [0.109242, 0.067675, 0.134795, 0.147509], 31),
        (BINARY, "--control time_var1 --control time_var2", [0.340563, 0.050019], 96),
        (BINARY, "--control time_var1 --control time_var2 --moderator time_var1", [0.081145, 0.131644, 0.429313, 0.190545], 95),
    ],
)  # fmt: skip
def test_the_published_fits(run, real_data, data, model, published, df):
    file, *roles = f"{data} subject=userid probability=rand_prob available=avail".split()
    columns = [f"--column={role}" for role in roles]
    effects = run("effect", real_data / "trials" / file, *columns, *model.split())["effects"]
    assert [round(e[k], 6) for e in effects for k in ("estimate", "standard_error")] == published
    assert {each["df"] for each in effects} == {df}


def test_the_published_sample_size(run):
    asked = ["power", "--decisions=90", "--availability=0.7", "--controls=3"]
    assert run(*asked, "--effect=0.1", "--probability=0.5", "--power=0.8")["people"] == 52
    assert run(*asked, "--effect=5")["people"] == 10
    assert "probability: must be above 0" in run(*asked, "--effect=0.1", "--probability=1")
    assert "over 10,000,000 people" in run(*asked, "--effect=0.00001")
    assert "effect: must not be 0" in run(*asked, "--effect=nan")


def untidy_trial(binary, people=14):
    """Shuffled, with unequal lengths, changing probabilities and holes."""
    rng, rows = np.random.default_rng(3), []
    for person in range(people):
        for _ in range(rng.integers(1, 60)):
            x, m, p = rng.normal(), rng.random(), rng.uniform(0.2, 0.8)
            a = int(rng.random() < p)
            y = 0.2 * x + a * m + rng.normal()
            y = int(y > 0.5) if binary else y
            row = {"subject": f"p{person}", "outcome": y, "treated": a, "probability": p}
            row |= {"available": "TRUE", "x": x, "m": m}
            if rng.random() < 0.2:
                row |= {"available": "FALSE", "probability": 0, "treated": "NA", "x": ""}
            elif rng.random() < 0.1:
                row["outcome"] = "NA"
            rows.append(row)
    return [rows[n] for n in rng.permutation(len(rows))]


def saved(rows, folder, **dialect):
    with (folder / "trial.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return folder / "trial.csv"


def as_the_papers_write_it(rows, binary, reference):
    """With each person's whole hat matrix, and a numerical derivative."""
    rows = [r for r in rows if r["available"] == "TRUE" and r["outcome"] != "NA"]
    who, y, a, p, _, x, m = (np.array([row[name] for row in rows]) for name in rows[0])
    z, s = np.c_[x * 0 + 1, x] if binary else np.c_[x * 0 + 1, x, m], np.c_[m * 0 + 1, m]
    w = np.where(a, reference / p, (1 - reference) / (1 - p))
    design = np.c_[z, (a - reference)[:, None] * s]

    def residual(t):
        return y - (np.exp(z @ t[:-2] + a * (s @ t[-2:])) if binary else design @ t)

    def instruments(t):
        return design.T * w * (np.exp(-a * (s @ t[-2:])) if binary else 1)

    def equation(t):
        return instruments(t) @ residual(t)

    t = optimize.fsolve(equation, np.zeros(design.shape[1]), xtol=1e-12)

    def derivative(f):
        return np.array([(f(t + h) - f(t - h)) / 2e-6 for h in np.eye(len(t)) * 1e-6]).T

    bread, meat = np.linalg.inv(derivative(equation)), 0
    for own in (who == name for name in set(who)):
        d = instruments(t)[:, own]
        hat = derivative(residual)[own] @ bread @ d
        score = d @ np.linalg.solve(np.eye(own.sum()) - hat, residual(t)[own])
        meat = meat + np.outer(score, score)
    return t[-2:], np.sqrt(np.diag(bread @ meat @ bread.T))[-2:], len(set(who)) - len(t)


@pytest.mark.parametrize("binary", [False, True])
def test_an_untidy_trial_matches_the_formulas(run, tmp_path, binary):
    rows = untidy_trial(binary)
    model = ["--control=x", "--moderator=m", "--reference-probability=0.4"]
    found = run("effect", saved(rows, tmp_path, delimiter=";"), *model)
    estimates, errors, df = as_the_papers_write_it(rows, binary, 0.4)
    assert found["missing"] == sum(row["outcome"] == "NA" for row in rows)
    for term, estimate, error in zip(found["effects"], estimates, errors, strict=True):
        high = estimate + stats.t.ppf(0.975, df) * error
        got = [term[name] for name in ("estimate", "standard_error", "high", "df")]
        assert got == pytest.approx([estimate, error, high, df], abs=1e-7)


@pytest.mark.parametrize("binary", [False, True])
def test_the_units_of_a_control_do_not_matter(run, tmp_path, binary):
    rows = untidy_trial(binary)
    (plain,) = run("effect", saved(rows, tmp_path), "--control=x")["effects"]
    seconds = [row | {"x": row["x"] and 1.7e9 + 1e5 * row["x"]} for row in rows]
    (scaled,) = run("effect", saved(seconds, tmp_path), "--control=x")["effects"]
    assert scaled == pytest.approx(plain)


@pytest.mark.parametrize(
    ("change", "model", "cause"),
    [
        (lambda r: {"subject": r["subject"][:1]}, "", "too few people: 1 "),
        (lambda r: {"available": 0}, "", "too few people: no available"),
        (lambda r: {"probability": 1}, "", "the probability is 1 in an available row"),
        (lambda r: {"probability": 0}, "", "the probability is 0 in an available row"),
        (lambda r: {}, "--reference-probability=1", "reference probability must"),
        (lambda r: {"x": 2 * r["m"] + 1}, "--control=x --control=m", "collinear columns: m follows from x"),
        (lambda r: {"x": 0.1}, "--control=x", "collinear columns: x never varies"),
        (lambda r: {"x": r["treated"]}, "--control=x", "collinear columns: treated follows from"),
        (lambda r: {"x": int(r["subject"] == "p0")}, "--control=x", "too few people: one of them"),
        (lambda r: {"x": r["outcome"] == 0 and r["m"] < 0.3}, "--control=x", "no finite estimate"),
        (lambda r: {"treated": 1}, "", "every available decision was treated"),
        (lambda r: {"treated": 2}, "", "treated is 2"),
        (lambda r: {"outcome": r["treated"]}, "", "never 1 when untreated"),
        (lambda r: {"outcome": 5}, "", "always 5"),
        (lambda r: {"x": "home"}, "--control=x", "x is 'home', which is not a number"),
        (lambda r: {}, "--control=y", "there is no column 'y'"),
        (lambda r: {}, "--column=arm=x", "give ROLE=COLUMN"),
    ],
)  # fmt: skip
def test_a_table_that_cannot_answer_says_why(run, tmp_path, change, model, cause):
    file = saved([row | change(row) for row in untidy_trial(binary=True)], tmp_path)
    assert cause in run("effect", file, *model.split())


def in_german(number):
    return number.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("spelt", [str, in_german, lambda n: n.replace("-", "\u2212")])
def test_numbers_as_a_spreadsheet_shows_them(run, tmp_path, delimiter, spelt):
    rows = [r for r in untidy_trial(binary=False) if r["outcome"] != "NA"]
    rows = [r | {"outcome": round(r["outcome"] * 900), "probability": 0.625} for r in rows]
    plain = run("effect", saved(rows, tmp_path))
    shown = [
        r | {"outcome": spelt(f"{r['outcome']:,}"), "probability": spelt("62.5%")} for r in rows
    ]
    assert run("effect", saved(shown, tmp_path, delimiter=delimiter)) == plain


def test_a_number_that_could_be_either_of_two_is_refused(run, tmp_path):
    rows = [row | {"outcome": "1,250", "probability": "50%"} for row in untidy_trial(binary=False)]
    assert "'1,250', which could be 1250 or 1.25" in run("effect", saved(rows, tmp_path))


def test_availability_under_another_name_is_not_passed_over(run, tmp_path):
    rows = [{"avail": row.pop("available"), **row} for row in untidy_trial(binary=False)]
    file = saved([row | {"probability": 0.5} for row in rows], tmp_path)
    assert "if 'avail' says which rows were available" in run("effect", file)
    assert run("effect", file, "--column=available=avail")["unavailable"] > 0
    assert run("effect", file, "--column=available=1")["unavailable"] == 0
