"""A workbook's sheets as streams of rows."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

Sheet = tuple[str, bool, Iterator[Sequence[Any]]]  # its name, whether it is visible, its rows

# An address that can make a sheet's rectangle hold ten million cells.
_FAR_CELL = re.compile(rb' r="(?:[A-Z]{3}|[A-Z]{2}\d{5}|[K-Z]\d{6}|[A-Z]\d{7})')


def unpacked_size(content: bytes) -> int:
    if not content.startswith(b"PK"):
        return len(content)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return sum(entry.file_size for entry in archive.infolist())


def open_sheets(content: bytes) -> list[Sheet]:
    """Every sheet, with its rows from the first on.

    calamine is several times faster and opens more formats, but it shows an error such as #N/A as
    an empty cell, and fills memory up to the farthest cell. openpyxl does neither.
    """
    if _has_awkward_cells(content):
        sheets = _by_openpyxl(content)
        if sheets:
            return sheets
    return _by_calamine(content)


def _has_awkward_cells(content: bytes) -> bool:
    if not content.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        sheets = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
        return any(b' t="e"' in sheet or _FAR_CELL.search(sheet) for sheet in sheets)


def _by_openpyxl(content: bytes) -> list[Sheet]:
    import openpyxl  # Slow to import, and most tables are not workbooks.

    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except Exception:  # Its errors share no base class.
        return []
    sheets: list[Sheet] = []
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # The stated size may be wrong, and would cut rows off.
        sheets.append((sheet.title, sheet.sheet_state == "visible", iter(sheet.values)))
    return sheets


def _by_calamine(content: bytes) -> list[Sheet]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets: list[Sheet] = []
    for about in book.sheets_metadata:
        sheet = book.get_sheet_by_name(about.name)
        if sheet.height:
            rows = (list(map(_as_typed, row)) for row in sheet.iter_rows())
            sheets.append((about.name, about.visible == SheetVisibleEnum.Visible, rows))
    return sheets


def _as_typed(cell: Any) -> Any:
    """A workbook stores 17 as 17.0."""
    if isinstance(cell, float) and cell.is_integer() and cell < 2**53:
        return int(cell)
    return cell
