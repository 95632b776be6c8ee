import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbai
from cbai._model import files
from tests.helpers import assert_same_result

PROBLEM = cbai.Problem(["NA", "None", "café"], [1, 2], maximize="gain", constraints=["late <= 0.5"])
CLEAN = pd.DataFrame(
    {
        "covariate": [1, 2] * 6,
        "arm": ["NA", "None", "café"] * 4,
        "gain": [1.234, -2.5, 3, 0.125, 1500, 6.75, 7, 8.5, 9, 10.25, 11, 12],
        "late": [0, 1, 1, 0] * 3,
    }
)


def told(table, problem=PROBLEM, **options):
    study = cbai.Study(problem)
    study.tell(table, **options)
    return study.result()


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    style=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ",")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "Results, by arm; day 1\n\n", 'The 5" trial\n']),
    order=st.permutations([*CLEAN, "note"]),
    words=st.sampled_from([(0, 1), ("no", "yes"), ("FALSE", "TRUE"), (0.0, 1.0)]),
    flags=st.tuples(*[st.booleans()] * 4),
)
def test_every_way_of_saving_reads_alike(
    style, encoding, ending, title, order, words, flags, tmp_path_factory
):
    index, shouted, float_labels, gaps = flags
    table = CLEAN.assign(note='a, b; "c"', late=np.take(words, CLEAN.late))[order]
    if shouted:
        table = table.assign(arm=" " + table.arm.str.upper()).rename(
            columns=lambda c: c.title() + " "
        )
    elif float_labels:
        table = table.astype({"covariate": float})
    lines = table.to_csv(sep=style[0], decimal=style[1], index=index).splitlines()
    if gaps:
        lines[3:3] = ["", style[0] * 4, "  "]
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    path.write_bytes((title + "\n".join(lines) + "\n").replace("\n", ending).encode(encoding))
    assert_same_result(told(path), told(CLEAN))


def test_workbooks_and_tables_in_memory(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"notes": ["none"]}).to_excel(writer, sheet_name="notes")
        CLEAN.astype({"late": bool}).to_excel(writer, sheet_name="data", startrow=2, startcol=1)
    for table in (path, CLEAN.to_dict("records"), CLEAN.to_dict("list"), CLEAN.set_index("arm")):
        assert_same_result(told(table), told(CLEAN))
    renamed = CLEAN.rename(columns={"arm": "policy", "covariate": "site"})
    assert_same_result(told(renamed, arm="policy", covariate="site"), told(CLEAN))
    means = CLEAN.groupby(["covariate", "arm"]).mean().to_numpy().reshape(2, 3, 2)
    assert cbai.Instance.from_table(PROBLEM, path).means == pytest.approx(means)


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
    path, study = tmp_path / "day.csv", cbai.Study(PROBLEM)
    path.write_text(f"Title\ncovariate,arm,gain,late\n1,NA,2.5,0\n\n{row}\n", encoding="utf-8")
    with pytest.raises(cbai.InputError, match=message):
        study.tell(path)
    assert study.result().samples == 0


@pytest.mark.parametrize(
    ("cells", "decimal", "mean"),
    [
        (["1,234", "2"], None, None),
        (["1.234", "2"], None, None),
        (["1.234", "2,5"], None, None),
        (["1,5", "2.5"], None, None),
        (["1,234", "2"], ",", 1.617),
        (["1,234", "2"], ".", 618),
        (["1,234", "2,000"], None, 1.617),
        (["1.234,5", "1 000,5"], None, 1117.5),
    ],
)
def test_a_doubtful_decimal_mark_is_never_guessed(cells, decimal, mean, tmp_path):
    path, problem = tmp_path / "day.csv", cbai.Problem(["a"], maximize="f")
    path.write_text("arm;f\n" + "".join(f"a;{cell}\n" for cell in cells))
    if mean is None:
        with pytest.raises(cbai.InputError, match="row 2, column 'f'"):
            told(path, problem)
    else:
        assert told(path, problem, decimal=decimal).table.f[0] == pytest.approx(mean)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"covariate,arm,gain\n", "no column 'late'"),
        (b"covariate,arm,gain,late,Gain\n", "2 columns called 'gain'"),
        (b"PK\x03\x04 broken", "cannot be opened as a workbook"),
        (b"\x89PNG\x00\x81" + b"x" * 50, "nor text"),
        (b"x" * 2_000_001, "past the limit of 2 MB"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_table_is_refused(content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 2_000_000)
    (tmp_path / "day.csv").write_bytes(content)
    with pytest.raises(cbai.InputError, match=message):
        told(tmp_path / "day.csv")


def many_rows(seed, n, binary):
    rng = np.random.default_rng(seed)
    gain = rng.integers(2, size=n) if binary else rng.normal(size=n)
    return CLEAN.sample(n, replace=True, random_state=rng).assign(gain=gain)


@pytest.mark.parametrize("binary", [False, True])
def test_a_file_told_again_never_counts_twice(binary, tmp_path):
    path, study = tmp_path / "log.csv", cbai.Study(PROBLEM)
    first, second, third = (many_rows(seed, n, binary) for seed, n in enumerate([80, 3, 50]))
    first.to_csv(path)
    assert (study.tell(path), study.tell(path)) == (80, 0)
    study.save(tmp_path / "study.json")
    study = cbai.Study.load(tmp_path / "study.json")
    pd.concat([first, second]).to_csv(path)
    assert study.tell(path) == 3
    everything = pd.concat([third, first, second])
    everything.to_csv(path, sep=";", decimal=",")
    assert study.tell(path) == 50
    everything.to_excel(tmp_path / "copy.xlsx")
    assert study.tell(tmp_path / "copy.xlsx") == 0
    pd.testing.assert_frame_equal(study.result().table, told(everything).table)


@pytest.mark.parametrize("binary", [False, True])
def test_sorted_edited_and_overwritten_files(binary, tmp_path):
    path, study, first = tmp_path / "log.csv", cbai.Study(PROBLEM), many_rows(0, 80, binary)
    first.to_csv(path)
    study.tell(path)
    first.iloc[1:].to_csv(path)
    with pytest.raises(cbai.InputError, match="79 of the 80 rows already told"):
        study.tell(path)
    pd.concat([first, many_rows(1, 5, binary)]).sort_values("arm").to_csv(path)
    if binary:
        with pytest.raises(cbai.InputError, match="cumulative=True"):
            study.tell(path)
    assert study.tell(path, cumulative=True if binary else None) == 5
    many_rows(2, 80, binary).to_csv(path)
    assert study.tell(path, cumulative=False if binary else None) == 80


def test_new_files_of_zeros_and_ones_all_count(tmp_path):
    study = cbai.Study(PROBLEM)
    for day in range(20):
        many_rows(day, 30 + 10 * day, binary=True).to_csv(tmp_path / f"{day}.csv")
        assert study.tell(tmp_path / f"{day}.csv") == 30 + 10 * day
    assert study.tell(CLEAN) == study.tell(CLEAN) == len(CLEAN)
