from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import cbai
from cbai._tables.table import open_table
from tests.cases import column


def test_unknown_and_blank_labels_can_be_skipped():
    assert list(column(["B", "?", " ", "a"]).labels("x", ["a", "b"], "arm", lenient=True)) == [
        1,
        -1,
        -1,
        0,
    ]
    with pytest.raises(cbai.InputError, match="row 1, column 'x': unknown arm 'z'.*Skip it$"):
        column(["b", "z"]).labels("x", "ab", "arm", remedy="Skip it")
    with pytest.raises(cbai.InputError, match="row 1, column 'x': the cell is empty"):
        column(["a", " "]).labels("x", ["a", "b"], "arm")


def test_identifiers_are_the_same_in_every_format(tmp_path):
    frame = pd.DataFrame({"x": [17, 17.0, " 17", "Ab", "ab", str(2**60), str(2**60 + 1)]})
    frame.to_csv(tmp_path / "ids.csv")
    frame.to_excel(tmp_path / "ids.xlsx")
    for source in (frame, tmp_path / "ids.csv", tmp_path / "ids.xlsx"):
        codes, names = open_table(source, ["x"]).identifiers("x")
        assert [names[code] for code in codes] == ["17"] * 3 + list(frame.x[3:])
    for rounded in (float(2**60), "1.15292E+18"):
        with pytest.raises(cbai.InputError, match="row 1.*lost its last digits"):
            column([1, rounded]).identifiers("x")


@pytest.mark.parametrize("dtype", [float, np.float32, object])
def test_infinity_is_no_identifier(dtype):
    frame = pd.DataFrame({"x": np.array([1, -np.inf], dtype)})
    with pytest.raises(cbai.InputError, match="row 1, column 'x': -inf is no identifier"):
        open_table(frame, ["x"]).identifiers("x")


IDS = np.arange(200_000_000, 200_001_000)


@pytest.mark.parametrize(
    "ids",
    [
        IDS.astype(np.float32),
        pd.array(IDS[:2], "Float32"),
        IDS.astype(np.float32).astype(float),
        IDS.astype(np.float32).astype(int),
        pd.Categorical(IDS.astype(np.float32)),
        np.arange(3000).astype(np.float16),
    ],
)
def test_identifiers_that_a_short_float_has_rounded_are_refused(ids):
    with pytest.raises(cbai.InputError, match="lost its last digits"):
        open_table(pd.DataFrame({"x": ids}), ["x"]).identifiers("x")


@pytest.mark.parametrize(
    "ids", [IDS, IDS * 1.0, np.arange(1000, dtype=np.float32), IDS % 1000 * 10**6]
)
def test_identifiers_that_fit_their_type_are_kept(ids):
    _, names = open_table({"x": ids}, ["x"]).identifiers("x")
    assert names == [str(int(number)) for number in ids]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("infinite", [np.inf, -np.inf])
def test_an_infinite_identifier_is_refused_without_a_warning(infinite):
    with pytest.raises(cbai.InputError, match="row 1, column 'x': -?inf"):
        open_table({"x": [1.0, infinite]}, ["x"]).identifiers("x")


def test_a_time_that_utc_cannot_hold_is_an_identifier_in_its_own_zone():
    written = "0001-01-01T00:30:00+01:00"
    _, names = column([datetime.fromisoformat(written), "other"]).identifiers("x")
    assert names == [written, "other"]
