import re

import numpy as np
import pandas as pd
import pytest

import cbai
from cbai._tables.table import open_table
from tests.cases import CLEAN, PLAIN, TABLE_PROBLEM, column, result_of, written
from tests.helpers import assert_same_result


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,NA,,0", "row 5, column 'gain': the cell is empty"),
        ("1,,2,0", "row 5, column 'arm': the cell is empty"),
        ("1,NA,2", "row 5, column 'late': the cell is empty"),
        ("1,NA,12 kg,0", "row 5, column 'gain': '12 kg' is not a number"),
        ("1,NA,NaN,0", "row 5, column 'gain': 'NaN' is not a number"),
        ("1,NA,1_0,0", "row 5, column 'gain': '1_0' is not a number"),
        ("1,NA,yes,0", "row 5, column 'gain': 'yes' is not a number"),
        ("1,NA,1e999,0", "row 5, column 'gain': 1e999 is not a finite"),
        ("1,cafe,2,0", "row 5, column 'arm': unknown arm 'cafe'; did you mean 'café'"),
        ("3,NA,2,0", "row 5, column 'covariate': unknown covariate '3'"),
        ('1,NA,"1,234",0', "row 5, column 'gain': '1,234' is ambiguous"),
        ("1,NA,1,234,0", "row 5, column 5: the row has 5 cells"),
        ('1,NA,"2,0', "cannot be split"),
    ],
)
def test_what_is_wrong_is_named_by_row_and_column(row, message, tmp_path):
    path, study = tmp_path / "day.csv", cbai.Study(TABLE_PROBLEM)
    path.write_text(f"Title\ncovariate,arm,gain,late\n1,NA,2.5,0\n\n{row}\n", encoding="utf-8")
    with pytest.raises(cbai.InputError, match=message):
        study.tell(path)
    assert study.result().samples == 0


def test_percentages_and_cells_that_are_not_needed():
    table = column(["5%", "0.7 %", "n/a", "-", None, 3])
    needed = np.array([[1, 1, 0, 0, 0, 0], [0] * 6], bool).T
    expected = [[0.05, 0.007, np.nan, np.nan, np.nan, 3], [np.nan] * 6]
    np.testing.assert_array_equal(table.numbers(["x", "absent"], needed).T, expected)
    with pytest.raises(cbai.InputError, match="row 2, column 'x': 'n/a' is not a number"):
        table.take(np.array([1, 2])).numbers(["x"])
    with pytest.raises(cbai.InputError, match="row 0, column 'x'.*not a finite number"):
        column([10**400]).numbers(["x"])


def test_summaries_as_a_report_writes_them(tmp_path):
    study = cbai.Study(cbai.Problem(["a", "b"], maximize="f", ranges={"f": (0, 1)}))
    path = written(tmp_path, "Arm;Users;F\na;1 200;5,5 %\nb;800;4 %\nQA;3;n/a\n")
    with pytest.warns(UserWarning, match="skipped 1 of 3"):
        study.tell(path, count="users", skip_unknown=True)
    assert study.result().samples == 2000
    assert list(study.result().table.f) == pytest.approx([0.055, 0.04])


def test_a_polars_frame():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(CLEAN.to_dict("list"))
    assert_same_result(result_of(frame), result_of(CLEAN))
    midnight = pd.Timestamp("2026-03-04", tz="Europe/Oslo").to_pydatetime()
    days = polars.DataFrame({"day": [midnight]}, {"day": polars.Datetime("us", "Europe/Oslo")})
    assert open_table(days, ["day"]).periods("day")[1].names == ["2026-03-04"]
    with pytest.raises(cbai.InputError, match="row 1, column 'f': the cell is empty"):
        result_of(polars.DataFrame({"arm": ["a", "b"], "f": [1.5, None]}), PLAIN)
    with pytest.raises(cbai.InputError, match=r"LazyFrame.*collect\(\)"):
        result_of(frame.lazy())


def test_tuples_are_columns_unless_they_are_one_rows_labels():
    assert_same_result(result_of({name: tuple(CLEAN[name]) for name in CLEAN}), result_of(CLEAN))
    problem = cbai.Problem([(1, 2), (3, 4)], maximize="f")
    assert result_of({"arm": (3, 4), "f": 0.5, "size": (8, 9)}, problem).table.n.tolist() == [0, 1]


def test_the_advice_for_a_column_or_a_sheet_for_each_arm_works(tmp_path):
    frame, path = pd.DataFrame({"a": [1.5, 2.5], "b": [3.5, 5.5]}), tmp_path / "arms.xlsx"
    with pd.ExcelWriter(path) as writer:
        for arm in frame:
            frame[arm].rename("f").to_excel(writer, sheet_name=arm, index=False)
    for table, advice in [(frame, r"frame\.melt\(.*?\)"), (path, r"pandas\.concat\(.*\)")]:
        with pytest.raises(cbai.InputError, match=advice) as refusal:
            result_of(table, PLAIN)
        code = re.search(advice, str(refusal.value))[0]
        stacked = eval(code, {"pandas": pd, "frame": frame, "path": path, "metric": "f"})
        assert result_of(stacked, PLAIN).table.f.tolist() == [2, 4.5]


def test_long_identifiers_stay_whole_beside_a_null():
    polars = pytest.importorskip("polars")
    columns = {"user": [2**60, 2**60 + 1, None], "arm": ["a", "b", None], "f": [1.5, 2.5, None]}
    for table in (columns, polars.DataFrame(columns)):
        assert result_of(table, PLAIN, unit="user").samples == 2
    short = polars.DataFrame(columns).with_columns(user=polars.lit(2e8, polars.Float32))
    with pytest.raises(cbai.InputError, match="lost its last digits"):
        result_of(short[:2], PLAIN, unit="user")


@pytest.mark.parametrize("kind", ["csv", "xlsx", "frame"])
def test_a_blank_header_can_be_named(kind, tmp_path):
    frame = pd.DataFrame({"f": [1.5, 2.5]}, index=["a", "b"])
    frame.to_excel(tmp_path / "arms.xlsx")
    table = {
        "csv": written(tmp_path, ",f,\na,1.5,\nb,2.5,\n"),
        "xlsx": tmp_path / "arms.xlsx",
        "frame": frame.reset_index(names=""),
    }[kind]
    assert result_of(table, PLAIN, arm="").table.f.tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"PAR1\x15\x04\x00\xff\x00PAR1", r"pandas.read_parquet\(path\)"),
        (b'{"arm": "a", "f": 1}\n{"arm": "b", "f": 2}\n', r"read_json\(path, lines=True\)"),
        (b"arm,f\na,C\nb,I\n", r"'C' is not a number.*map\(\{'C': 1, 'I': 0\}\)"),
        (b"arm,f\na,1\nb,query\n", r"'query' is not a number(?!.*grade)"),
        (b"arm,f\na,12.5\nb,\n", r"fillna\(\{'f': 0\}\).*would bias"),
        (b"arm,f\na,12.5\nb,NaN\n", r"fillna\(\{'f': 0\}\).*would bias"),
    ],
)
def test_what_cannot_be_read_comes_with_its_line_of_pandas(content, advice, tmp_path):
    (tmp_path / "export").write_bytes(content)
    with pytest.raises(cbai.InputError, match=advice):
        result_of(tmp_path / "export", PLAIN)


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "n.a.", "?", "-", "#N/A", "#DIV/0!"])
@pytest.mark.parametrize("as_frame", [False, True])
def test_the_advice_on_a_missing_value_mends_it(cell, as_frame, tmp_path):
    path = written(tmp_path, f"arm,f\na,12.5\nb,{cell}\n")
    frame = pd.read_csv(path)
    with pytest.raises(cbai.InputError) as refusal:
        result_of(frame if as_frame else path, PLAIN)
    code = re.search(r"frame\..*\)", str(refusal.value))[0]
    mended = eval(code, {"frame": frame})
    assert result_of(mended, PLAIN).table.f.tolist() == [12.5, 0]


def test_an_arrow_table_comes_with_its_advice():
    table = pytest.importorskip("pyarrow").table(CLEAN.to_dict("list"))
    with pytest.raises(cbai.InputError, match=r"table.to_pandas\(\)"):
        result_of(table)
    for frame in (table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_same_result(result_of(frame), result_of(CLEAN))
