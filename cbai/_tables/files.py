"""Finding a table's header and cells in a file, however it was saved."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
from bs4 import UnicodeDammit

from cbai._checks import InputError
from cbai._tables.numbers import looks_numeric
from cbai._tables.workbooks import open_sheets, unpacked_size

MOST_BYTES = 250_000_000  # of text, or of a workbook once unpacked
MOST_COLUMNS = 50_000
JOIN_THE_SHEETS = (
    "pass pandas.concat(pandas.read_excel(path, sheet_name=None, engine='calamine'), names=['arm'])"
)
_HEADER_WITHIN = 100  # rows
_ENCODINGS = ["utf-8", "windows-1252"]  # tried in this order, if no byte order mark names one


def folded(name: Any) -> str:
    """A header without what people vary freely: letter case, spaces and underscores."""
    return " ".join(str(name).replace("_", " ").replace("\ufeff", "").casefold().split())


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
    if not content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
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


def _find_header(rows: Sequence[Sequence[Any]], names: set[str]) -> tuple[int, int, int]:
    """The likeliest header among `rows`: how many of `names` it has, its width, its position."""
    matches = [len(names.intersection(map(folded, set(row)))) for row in rows]
    best = max(range(len(rows)), key=lambda at: (matches[at], len(rows[at]) > 1))
    return matches[best], len(rows[best]), best


def _as_text(path: Path, content: bytes) -> str:
    decoded = UnicodeDammit(content, user_encodings=_ENCODINGS)
    text = (decoded.unicode_markup or "") if content else ""  # Version 4.13 reads b"" as "b''".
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
    lines = list(islice(io.StringIO(text[:2_000_000]), _HEADER_WITHIN))
    found = {mark: _find_header([_split(line, mark) for line in lines], names) for mark in ",;\t|"}
    delimiter = max(found, key=lambda mark: found[mark][:2])
    _, width, skipped = found[delimiter]
    if width > MOST_COLUMNS:
        raise InputError(
            f"{path.name} has more than {MOST_COLUMNS:,} columns, which is the limit. "
            "Keep the columns that are needed, with a row for each sample"
        )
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
        try:
            cells = pd.read_csv(io.StringIO(text), **options)
        except pd.errors.ParserError:
            _check_surplus_cells(path, text, delimiter, width, skipped)
            cells = pd.read_csv(io.StringIO(text), usecols=range(width), **options)
    except (csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(f"{path.name} cannot be split into cells: {error}") from None
    cells.index += skipped + 1
    frame = cells.iloc[1:].set_axis(list(cells.iloc[0]), axis=1)
    if text.count("\n", 0, -1) >= len(cells):
        _check_swallowed_rows(path, frame, delimiter, names)
    return frame, delimiter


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


def _check_swallowed_rows(path: Path, frame: pd.DataFrame, delimiter: str, names: set[str]) -> None:
    """A quoted cell may hold line breaks, but not lines that are plainly rows of the table."""
    used = [at for at, header in enumerate(frame.columns) if folded(header) in names]
    for number, record in zip(frame.index, frame.to_numpy().tolist()):
        whole = delimiter.join(record)
        if not used or "\n" not in whole:
            continue
        lines = [line.split(delimiter) for line in whole.split("\n")]
        full = [cells for cells in lines if len(cells) > used[-1]]
        if any(sum(looks_numeric(cells[at]) for cells in full) > 1 for at in used):
            header = next(name for name, cell in zip(frame.columns, record) if "\n" in cell)
            raise InputError(
                f"{path.name}, row {number}, column {header!r}: a quote opens here and closes "
                f"{len(lines) - 1} line(s) later, which hides the rows between. Remove the stray "
                "quote, or the cell's line breaks"
            )


def _read_workbook(path: Path, content: bytes, names: set[str]) -> pd.DataFrame:
    ranks = {}
    tables = {}
    for name, visible, rows in open_sheets(content):
        head = list(islice(rows, _HEADER_WITHIN))
        if head:
            matches, _, at = _find_header(head, names)
            ranks[name] = (visible and matches > 1, matches, any(map(any, head)))
            tables[name] = head[at], at + 2, head[at + 1 :], rows
    best = [name for name in ranks if ranks[name] == max(ranks.values())]
    if not best:
        raise InputError(f"{path.name} is empty; it needs a header row")
    if len(best) > 1 and ranks[best[0]][1] > 1:
        raise InputError(
            f"{path.name}: the sheets {best[0]!r} and {best[1]!r} both look like the table; "
            f"save the one that you mean as a file of its own or, if each arm has a sheet, "
            f"{JOIN_THE_SHEETS}"
        )
    header, first_row, start, rest = tables[best[0]]
    # Only cells under a header are kept, so a stray note far from the table costs nothing.
    named = [at for at, cell in enumerate(header) if cell not in (None, "")]
    if "" in names and named:  # A column without a header is asked for.
        named = list(range(named[-1] + 1))
    body = {
        number: [row[at] if at < len(row) else None for at in named]
        for number, row in enumerate(chain(start, rest), first_row)
        if row
    }
    headers = ["" if header[at] is None else header[at] for at in named]
    return pd.DataFrame(list(body.values()), list(body), headers, dtype=object)
