"""Finding a table's header and cells in a file, however it was saved."""

import codecs
import csv
import io
import zipfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from cbai._checks import InputError

MOST_BYTES = 250_000_000  # of text, or of a workbook once unpacked
_HEADER_WITHIN = 100  # rows


def folded(name: Any) -> str:
    """A header without what people vary freely: letter case, spaces and underscores."""
    return " ".join(str(name).replace("_", " ").replace("\ufeff", "").casefold().split())


def read_file(path: Path, wanted: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """The cells under the row that best matches `wanted`, indexed by row number; the delimiter."""
    try:
        _check_size(path, path.stat().st_size)
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"table: cannot read {str(path)!r}: {error.strerror}") from error
    _check_size(path, len(content))
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _read_workbook(path, content, wanted), ""
    return _read_text(path, _decode(path, content), wanted)


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{path.name} holds {size / 1e6:,.0f} MB, past the limit of {MOST_BYTES // 10**6} MB; "
            "split it, or pass a DataFrame"
        )


def _decode(path: Path, content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif (start := content[:400]).count(0) > len(start) // 4:
        encodings = ["utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"]
    else:
        encodings = ["utf-8-sig", "cp1252"]
    for encoding in encodings:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{path.name} is not a workbook, nor text in UTF-8, UTF-16 or Windows-1252")


def _find_header(rows: Sequence[Sequence[Any]], wanted: Sequence[str]) -> tuple[int, int, int]:
    """The likeliest header among `rows`: how many wanted names it has, its width, its position."""
    names = set(map(folded, wanted))
    matches = [len(names.intersection(map(folded, row))) for row in rows]
    if not rows:
        return 0, 0, 0
    best = max(range(len(rows)), key=lambda at: (matches[at], len(rows[at]) > 1))
    return matches[best], len(rows[best]), best


def _under_header(cells: pd.DataFrame, first_row: int) -> pd.DataFrame:
    body = cells.iloc[1:].set_axis(list(cells.iloc[0]), axis=1)
    return body.set_axis(range(first_row + 2, first_row + 1 + len(cells)))


def _read_text(path: Path, text: str, wanted: Sequence[str]) -> tuple[pd.DataFrame, str]:
    lines = list(islice(io.StringIO(text[:1_000_000]), _HEADER_WITHIN))
    if not "".join(lines).strip():
        raise InputError(f"{path.name} is empty; it needs a header row")
    try:
        found = {
            mark: _find_header([next(_records([line], mark)) for line in lines], wanted)
            for mark in ",;\t|"
        }
        delimiter = max(found, key=lambda mark: found[mark][:2])
        _, width, skipped = found[delimiter]
        text = text[sum(map(len, lines[:skipped])) :]
        options: dict[str, Any] = {
            "sep": delimiter,
            "header": None,
            "dtype": object,
            "na_filter": False,
            "skip_blank_lines": False,
            "skipinitialspace": True,
        }
        try:
            cells = pd.read_csv(io.StringIO(text), **options)
        except pd.errors.ParserError:
            _check_surplus_cells(path, text, delimiter, width, skipped)
            cells = pd.read_csv(io.StringIO(text), usecols=range(width), **options)
    except (csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(f"{path.name} cannot be split into cells: {error}") from None
    return _under_header(cells, skipped), delimiter


def _records(lines: Any, delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _check_surplus_cells(path: Path, text: str, delimiter: str, width: int, skipped: int) -> None:
    """Allow rows longer than the header only if all of them end in the same empty cells."""
    rows = islice(enumerate(_records(io.StringIO(text), delimiter), skipped + 1), 1, None)
    sizes = [(n, len(row), any(map(str.strip, row[width:]))) for n, row in rows if any(row)]
    uneven = len({size for _, size, _ in sizes}) > 1
    for number, size, surplus in sizes:
        if surplus or (uneven and size > width):
            raise InputError(
                f"{path.name}, row {number}, column {width + 1}: the row has {size} cells and the "
                f"header {width}. A number or label that holds {delimiter!r} needs quotes"
            )


def _read_workbook(path: Path, content: bytes, wanted: Sequence[str]) -> pd.DataFrame:
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _check_size(path, sum(entry.file_size for entry in archive.infolist()))
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except InputError:
        raise
    except Exception as error:  # The readers of the several formats share no base class.
        raise InputError(f"{path.name} cannot be opened as a workbook: {error}") from None
    found = {
        name: _find_header(sheet.head(_HEADER_WITHIN).to_numpy().tolist(), wanted)
        for name, sheet in sheets.items()
        if not sheet.empty
    }
    if not found:
        raise InputError(f"{path.name} is empty; it needs a header row")
    most = max(matches for matches, _, _ in found.values())
    names = [name for name in found if found[name][0] == most]
    if len(names) > 1 and most >= len(wanted) - 1:
        raise InputError(
            f"{path.name}: the sheets {names[0]!r} and {names[1]!r} both look like the table; "
            "save the one that you mean as a file of its own"
        )
    header = found[names[0]][2]
    return _under_header(sheets[names[0]].iloc[header:], header)
