"""Lone impossible cells are blanks, and true extremes are not."""

import numpy as np
import pytest

from tests.library.support import fit, joined, rmse, warns
from tests.library.test_validation import DAY, inspected, people


def with_cell(rows, name, value, row=100):
    values = np.array(rows[name])
    values[row] = value
    return rows | {name: values}


def blanks(plan):
    return [warning.split(":")[0] for warning in plan.warnings if "taken as blank" in warning]


@pytest.mark.parametrize(("name", "value"), [("height", 17_000), ("height", 1.7), ("y", 106_000)])
def test_an_impossible_cell_gives_the_model_that_a_blank_would(name, value):
    rows, new = people(600), people(500, 1)
    model, blank = (fit(with_cell(rows, name, cell)) for cell in (value, np.nan))
    assert np.array_equal(model.predict(new).predictions, blank.predict(new).predictions)
    assert rmse(model, new) < 1.15 and warns(model, f"Row 101, column '{name}': {value} ")


@pytest.mark.parametrize("rows", [40, 300, 5_000])
@pytest.mark.parametrize("factor", [10, 1_000, -1, 0.01])
@pytest.mark.parametrize("name", ["height", "y"])
def test_slips_are_found_in_tables_of_any_size(rows, factor, name):
    table = people(rows, seed=rows)
    plan = inspected(with_cell(table, name, table[name][7] * factor, 7))
    assert blanks(plan) == [f"Row 8, column '{name}'"]


@pytest.mark.parametrize("factors", [[100] * 4, [10, 100, 1_000, 0.01] * 2, [10] * 10])
@pytest.mark.parametrize("name", ["height", "y"])
def test_several_slipped_decimal_points_are_all_blank(factors, name):
    table, rows = people(400), np.arange(len(factors)) * 37
    plan = inspected(with_cell(table, name, table[name][rows] * factors, rows))
    assert blanks(plan) == [f"Row {row + 1}, column '{name}'" for row in rows]


def test_several_large_values_stay_if_an_input_or_their_size_says_they_are_no_slips():
    table, rows = people(400), np.arange(8) * 37
    kind = np.where(np.isin(np.arange(400), rows), "wholesale", "retail").tolist()
    assert not blanks(
        inspected(with_cell(table, "y", table["y"][rows] * 10, rows) | {"kind": kind})
    )
    assert not blanks(inspected(with_cell(table, "y", table["y"][rows] * 30, rows)))


def test_rows_are_named_as_the_table_counts_them_copies_too():
    rows = with_cell(with_cell(people(200), "y", np.nan, 3), "weight", 7_000)
    assert blanks(inspected(joined(*[rows] * 5))) == [
        f"Row {row}, column 'weight'" for row in range(101, 1_000, 200)
    ]


def test_a_mistyped_year_is_blank():
    rows = people(300) | {"date": DAY + np.arange(300)}
    assert blanks(inspected(with_cell(rows, "date", "2204-04-10"))) == ["Row 101, column 'date'"]


def test_a_slip_in_a_skewed_target_is_told_by_the_inputs():
    rows = people(600)
    rows["y"] = np.exp((rows["y"] - 100) / 6)
    assert blanks(inspected(with_cell(rows, "y", 1_000 * rows["y"][100]))) == [
        "Row 101, column 'y'"
    ]


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, n: random.lognormal(0, 2, n),
        lambda random, n: random.pareto(1.3, n),
        lambda random, n: random.standard_t(2, n),
        lambda random, n: random.lognormal(5, 1.5, n) * (random.random(n) < 0.05),
        lambda random, n: random.lognormal(0, 0.5, n) * np.where(random.random(n) < 0.02, 50, 1),
        lambda random, n: random.poisson(0.3, n),
        lambda random, n: random.normal(500, 10, n) * (np.arange(n) > 2),
        lambda random, n: random.lognormal(10, 0.5, n).clip(max=60_000),
    ],
)
def test_heavy_tails_zeros_and_top_codes_keep_their_mean(draw):
    for seed in range(10):
        random = np.random.default_rng(seed)
        y = draw(random, 800)
        plan = inspected(people(800) | {"d": draw(random, 800), "y": y}, task="regression")
        assert plan.targets[0].values.mean() == pytest.approx(y.mean()) and not blanks(plan)


def test_a_row_that_is_large_throughout_is_kept():
    rows = with_cell(with_cell(people(300), "height", 3_000), "y", 1_521)
    assert not blanks(inspected(rows))


def test_keep_outliers_keeps_them():
    plan = inspected(with_cell(people(300), "y", 1e5), keep_outliers=True)
    assert plan.targets[0].values.max() == 1e5 and not plan.warnings


def test_continuing_blanks_them_among_all_the_rows():
    old, new = with_cell(people(300), "height", 17_000), with_cell(people(15, 1), "y", 1e5, 4)
    model = fit(new, previous=fit(old), earlier=[old])
    assert blanks(model.description) == ["Row 5, column 'y'"]
    assert rmse(model, people(500, 2)) < 1.25


def test_a_blank_line_counts_as_a_row():
    rows = with_cell(people(200), "height", 17_000)
    lines = [",".join(map(str, row)) for row in [rows, *zip(*rows.values(), strict=True)]]
    text = "\n".join([*lines[:20], ",,,,", *lines[20:]])
    assert blanks(inspected(text.encode())) == ["Row 102, column 'height'"]


def test_a_count_is_judged_for_its_exposure():
    random = np.random.default_rng(0)
    years = with_cell({"years": random.uniform(1, 5, 500)}, "years", 400)["years"]
    years[:3] = 0.001
    rows = {"x": random.random(500), "years": years, "y": random.poisson(20 * years)}
    rows["y"][0], job = 1, {"loss": "poisson", "exposure": "years"}
    assert not blanks(inspected(rows, **job))
    slipped = with_cell(rows, "y", 1_000_000, 200)
    assert blanks(inspected(slipped, **job)) == ["Row 201, column 'y'"]
