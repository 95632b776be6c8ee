import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbai
from cbai._tables import files
from cbai._tables.table import open_table
from tests.cases import CLEAN, peak_megabytes_of_refusal, result_of, written
from tests.helpers import assert_same_result


def test_a_huge_file_is_refused_before_it_is_read(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(530_000_000)
    assert peak_megabytes_of_refusal(lambda: cbai.Study.load(file.name), "500") < 20


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    style=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ",")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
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
    assert_same_result(result_of(path), result_of(CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"covariate,arm,gain\n", "no column 'late'"),
        (b"covariate,arm,gain,late,Gain\n", "2 columns called 'gain'"),
        (b"PK\x03\x04 broken", "cannot be opened as a workbook"),
        (b"\x89PNG\x00\x81" + b"x" * 50, "nor text"),
        ("arm,gain\na,1\n".encode("utf-16-le"), "byte order mark.*encoding="),
        (b"x" * 2_000_001, "past the limit of 2 MB"),
        (CLEAN.to_json(orient="records", indent=1).encode(), "holds JSON"),
        (CLEAN.to_json(orient="records", lines=True).encode(), "holds JSON"),
        (",".join(f"sample{n}" for n in range(100_000)).encode(), "more than 50,000 columns"),
    ],
    ids=range(10),
)
def test_a_file_that_is_no_table_is_refused(content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 2_000_000)
    (tmp_path / "day.csv").write_bytes(content)
    with pytest.raises(cbai.InputError, match=message):
        result_of(tmp_path / "day.csv")


@pytest.mark.parametrize("note", ["a note", ",,,", ""])
@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_header_is_sought_in_the_first_hundred_rows(kind, note, tmp_path):
    def below(n_rows):
        if kind == "csv":
            return written(tmp_path, f"{note}\n" * n_rows + CLEAN.to_csv(index=False))
        with pd.ExcelWriter(tmp_path / "day.xlsx") as writer:
            notes = pd.DataFrame([note.split(",")] * n_rows)
            notes.to_excel(writer, header=False, index=False)
            CLEAN.to_excel(writer, startrow=n_rows, index=False)
        return tmp_path / "day.xlsx"

    assert_same_result(result_of(below(99)), result_of(CLEAN))
    with pytest.raises(cbai.InputError, match="header must be within the first 100 rows"):
        result_of(below(100))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("label", ["€5", "ñ", "ß", "ÄÖ", "°C"])
def test_a_few_accents_among_many_digits(label, encoding, tmp_path):
    for n in (1, 2, 3, 50, 51):
        text = "arm;f\n" + "".join(f"{label};{400 + row}\n" for row in range(n))
        (tmp_path / "day.csv").write_bytes(text.encode(encoding))
        assert open_table(tmp_path / "day.csv", ["arm", "f"]).identifiers("arm")[1] == [label]


def test_stray_quotes_hide_no_rows(tmp_path):
    problem = cbai.Problem(["a"], maximize="f")
    stray = 'arm,f,note\na,1,"5 inch\na,2,\na,3,\na,4,size 7"\na,5,\n'
    with pytest.raises(cbai.InputError, match="row 2, column 'note': a quote opens"):
        result_of(written(tmp_path, stray), problem)
    meant = 'arm,f,note\na,1,"Dear all,\nslow, wet, cold"\na,2,\n'
    assert result_of(written(tmp_path, meant), problem).table.f[0] == 1.5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("claimed", ["windows-1252", "utf-8"])
def test_a_cell_that_names_an_encoding_is_only_a_cell(claimed, encoding, tmp_path):
    text = f"arm,f,type\ncafé,1,text/html; charset={claimed}\n"
    (tmp_path / "day.csv").write_bytes(text.encode(encoding))
    assert open_table(tmp_path / "day.csv", ["arm", "f"]).identifiers("arm")[1] == ["café"]
