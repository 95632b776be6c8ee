import pandas as pd
import pytest

import cbai
from tests.cases import RATES, assert_both_refuse

PARTS = pd.DataFrame(
    {
        "part": ["phone", "desk", "phone", "desk"],
        "arm": ["a", "a", "b", "b"],
        "users": [3000, 1000, 2900, 1100],
        "f": [0.1, 0.2, 0.2, 0.3],
    }
)
TOTALS = pd.DataFrame({"arm": ["a", "b"], "users": 4000, "f": [0.125, 0.2275]})


def test_parts_without_a_period_get_in():
    result = cbai.analyze(RATES, PARTS, count="users")
    assert (result.samples, result.best) == (8000, {"all": "b"})


def test_two_summaries_for_one_pair_and_period_are_refused():
    options = {"count": "users", "period": "day"}
    assert_both_refuse(RATES, PARTS.assign(day=1), "row 1.*'a' has two summaries", **options)
    assert cbai.analyze(RATES, TOTALS.assign(day=1), **options).best == {"all": "b"}


@pytest.mark.parametrize("period", [None, "part"])
@pytest.mark.parametrize("dtype", [object, "string", "category", "arrow"])
@pytest.mark.parametrize("word", ["Total", " grand TOTAL", "All", "Subtotal:"])
def test_a_row_that_is_called_a_total_is_refused(word, dtype, period):
    if dtype == "arrow":
        dtype = pd.ArrowDtype(pytest.importorskip("pyarrow").string())
    table = pd.concat([PARTS, TOTALS.assign(part=word, users=3999)], ignore_index=True)
    table = table.assign(f=table.f + 1e-5).astype({"part": dtype})
    cause = "row 4, column 'part': a row of totals"
    assert_both_refuse(RATES, table, cause, count="users", period=period)


def test_totals_alone_get_in():
    assert cbai.analyze(RATES, TOTALS.assign(part="Total"), count="users").samples == 8000


@pytest.mark.parametrize(("name", "period"), [(None, None), ("Gesamt", None), ("Gesamt", "part")])
def test_a_total_by_any_name_shows_by_its_numbers(name, period):
    table = pd.concat([PARTS, TOTALS.assign(part=name)], ignore_index=True)
    options = {"count": "users", "period": period}
    assert_both_refuse(RATES, table, "row 4.*total of its arm's other rows", **options)
    assert cbai.analyze(RATES, table, cumulative=False, **options).samples == 16_000
    assert cbai.analyze(RATES, table.replace({0.125: 0.14}), **options).samples == 16_000


def test_a_copied_summary_is_refused_unless_a_column_tells_it_apart(tmp_path):
    twice = pd.concat([TOTALS, TOTALS], ignore_index=True)
    twice.to_csv(tmp_path / "twice.csv")
    for table in (twice, tmp_path / "twice.csv"):
        assert_both_refuse(RATES, table, "copy of an earlier row", count="users")
    assert cbai.analyze(RATES, twice.assign(batch=[1, 1, 2, 2]), count="users").samples == 16_000
