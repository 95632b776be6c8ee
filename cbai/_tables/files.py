"""Finding a table's header and cells in a file, however it was saved."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from bs4 import UnicodeDammit

from cbai._checks import InputError
from cbai._tables.numbers import looks_numeric
from cbai._tables.workbooks import open_sheets, unpacked_size

MOST_BYTES = 250_000_000  # of text, or of a workbook once unpacked
MOST_COLUMNS = 50_000
HEADER_WITHIN = 100  # rows
JOIN_THE_SHEETS = (
    "pass pandas.concat(pandas.read_excel(path, sheet_name=None, engine='calamine'), names=['arm'])"
)
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip archive, as .xlsx is, and .xls
_ENCODINGS = ["utf-8", "windows-1252"]  # tried in this order, if no byte order mark names one


class Header(NamedTuple):
    matches: int  # how many of the wanted names it has
    width: int
    at: int  # how many rows stand above it


def folded(name: Any) -> str:
    """A header without what people vary freely: letter case, spaces and underscores."""
    text = str(name).replace("_", " ").replace("\ufeff", "")
    return " ".join(text.casefold().split())


def read_file(path: Path, wanted: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """The cells under the row that best matches `wanted`, indexed by row number; the delimiter."""
    try:
        size = path.stat().st_size
        _check_size(path, size)
        with path.open("rb") as file:
            content = file.read(size or MOST_BYTES + 1)  # A pipe has no size.
    except OSError as error:
        raise InputError(f"table: cannot read {str(path)!r}: {error.strerror}") from error
    _check_size(path, len(content))
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        raise InputError(f"{path.name} is a Parquet file; pass pandas.read_parquet(path)")
    names = set(map(folded, wanted))
    if not content.startswith(_WORKBOOK_STARTS):
        return _read_text(path, _as_text(path, content), names)
    try:
        _check_size(path, unpacked_size(content))
        return _read_workbook(path, content, names), ""
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in calamine's Rust is not an Exception.
        raise InputError(f"{path.name} cannot be opened as a workbook: {error}") from None


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{path.name} holds {size / 1e6:,.0f} MB, past the limit of {MOST_BYTES // 10**6} MB; "
            "split it, or pass a DataFrame"
        )


def _find_header(rows: Sequence[Sequence[Any]], names: set[str]) -> Header:
    """The first row with most of the `names`. A row of one cell, such as a title, loses a tie."""
    headers = []
    for at, row in enumerate(rows):
        cells = {folded(cell) for cell in set(row)}
        headers.append(Header(matches=len(names & cells), width=len(row), at=at))
    return max(headers, key=lambda header: (header.matches, header.width > 1))


def _as_text(path: Path, content: bytes) -> str:
    decoded = UnicodeDammit(content, user_encodings=_ENCODINGS)
    text = decoded.unicode_markup or ""
    if not content:  # Version 4.13 reads b"" as "b''".
        text = ""
    is_listed = decoded.original_encoding in (*_ENCODINGS, "utf-16le", "utf-16be")
    if "\0" in text or (text and not is_listed):
        raise InputError(
            f"{path.name} is not a workbook, nor text in UTF-8, Windows-1252 or UTF-16 with a byte "
            "order mark. Save it as UTF-8, or pass pandas.read_csv(path, encoding=...)"
        )
    if not text.strip():
        raise InputError(f"{path.name} is empty; it needs a header row")
    if re.match(r'\s*(\[\s*[\[{]|\{\s*")', text):
        raise InputError(
            f"{path.name} holds JSON, not rows of cells. Pass pandas.read_json(path) or, for JSON "
            "Lines, pandas.read_json(path, lines=True). Open a saved study with Study.load"
        )
    return text.rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _records(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(_records([line], delimiter))
    except csv.Error:  # A long line is one huge cell under the wrong delimiter.
        return []


def _read_text(path: Path, text: str, names: set[str]) -> tuple[pd.DataFrame, str]:
    lines = list(islice(io.StringIO(text[:2_000_000]), HEADER_WITHIN))
    headers = {}
    for mark in ",;\t|":
        rows = [_split(line, mark) for line in lines]
        headers[mark] = _find_header(rows, names)
    delimiter = max(headers, key=lambda mark: (headers[mark].matches, headers[mark].width))
    header = headers[delimiter]
    if header.width > MOST_COLUMNS:
        raise InputError(
            f"{path.name} has more than {MOST_COLUMNS:,} columns, which is the limit. "
            "Keep the columns that are needed, with a row for each sample"
        )
    if not header.matches:  # The missing columns will be refused, so the rows do not matter.
        return pd.DataFrame(columns=_split(lines[header.at], delimiter)), delimiter
    above_header = "".join(lines[: header.at])
    text = text.removeprefix(above_header)
    options: dict[str, Any] = {
        "sep": delimiter,
        "header": None,
        "dtype": object,
        "na_filter": False,
        "skip_blank_lines": False,
        "skipinitialspace": True,
    }
    try:
        try:
            cells = pd.read_csv(io.StringIO(text), **options)
        except pd.errors.ParserError:
            _check_surplus_cells(path, text, delimiter, header)
            cells = pd.read_csv(io.StringIO(text), usecols=range(header.width), **options)
    except (csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(f"{path.name} cannot be split into cells: {error}") from None
    cells.index += header.at + 1
    frame = cells.iloc[1:].set_axis(list(cells.iloc[0]), axis=1)
    n_lines = text.count("\n", 0, -1) + 1
    if n_lines > len(cells):
        _check_swallowed_rows(path, frame, delimiter, names)
    return frame, delimiter


def _check_surplus_cells(path: Path, text: str, delimiter: str, header: Header) -> None:
    """Allow rows longer than the header only if all of them end in the same empty cells."""
    width = header.width
    records = _records(io.StringIO(text), delimiter)
    next(records)  # the header
    rows = []
    for number, record in enumerate(records, header.at + 2):
        if any(record):
            has_surplus = any(cell.strip() for cell in record[width:])
            rows.append((number, len(record), has_surplus))
    uneven = len({size for _, size, _ in rows}) > 1
    for number, size, has_surplus in rows:
        if has_surplus or (uneven and size > width):
            raise InputError(
                f"{path.name}, row {number}, column {width + 1}: the row has {size} cells and the "
                f"header {width}. A number or label that holds {delimiter!r} needs quotes"
            )


def _check_swallowed_rows(path: Path, frame: pd.DataFrame, delimiter: str, names: set[str]) -> None:
    """A quoted cell may hold line breaks, but not lines that are plainly rows of the table."""
    used = [at for at, header in enumerate(frame.columns) if folded(header) in names]
    for number, record in zip(frame.index, frame.to_numpy().tolist()):
        whole = delimiter.join(record)
        if not used or "\n" not in whole:
            continue
        lines = [line.split(delimiter) for line in whole.split("\n")]
        full = [cells for cells in lines if len(cells) > used[-1]]
        if any(_count_numbers(full, at) > 1 for at in used):
            header = next(name for name, cell in zip(frame.columns, record) if "\n" in cell)
            raise InputError(
                f"{path.name}, row {number}, column {header!r}: a quote opens here and closes "
                f"{len(lines) - 1} line(s) later, which hides the rows between. Remove the stray "
                "quote, or the cell's line breaks"
            )


def _count_numbers(rows: Sequence[Sequence[str]], column: int) -> int:
    return sum(looks_numeric(cells[column]) for cells in rows)


def _read_workbook(path: Path, content: bytes, names: set[str]) -> pd.DataFrame:
    ranks = {}
    sheets = {}
    for name, visible, rows in open_sheets(content):
        head = list(islice(rows, HEADER_WITHIN))
        if head:
            header = _find_header(head, names)
            has_content = any(any(row) for row in head)
            ranks[name] = (visible and header.matches > 1, header.matches, has_content)
            sheets[name] = (header, chain(head[header.at :], rows))
    if not sheets:
        raise InputError(f"{path.name} is empty; it needs a header row")
    top_rank = max(ranks.values())
    best = [name for name in ranks if ranks[name] == top_rank]
    header, rows = sheets[best[0]]
    if len(best) > 1 and header.matches > 1:
        raise InputError(
            f"{path.name}: the sheets {best[0]!r} and {best[1]!r} both look like the table; "
            f"save the one that you mean as a file of its own or, if each arm has a sheet, "
            f"{JOIN_THE_SHEETS}"
        )
    return _sheet_as_frame(rows, header.at + 1, names)


def _sheet_as_frame(rows: Iterator[Sequence[Any]], first_row: int, names: set[str]) -> pd.DataFrame:
    """The `rows` begin with the header, whose number is `first_row`."""
    header = next(rows)
    # Only cells under a header are kept, so a stray note far from the table costs nothing.
    named = [at for at, cell in enumerate(header) if cell not in (None, "")]
    if "" in names and named:  # A column without a header is asked for.
        named = list(range(named[-1] + 1))
    body = {}
    for number, row in enumerate(rows, first_row + 1):
        if row:
            body[number] = [row[at] if at < len(row) else None for at in named]
    headers = ["" if header[at] is None else header[at] for at in named]
    return pd.DataFrame(list(body.values()), index=list(body), columns=headers, dtype=object)
