"""The notebooks that readers run: downloaded, in `make lab` and on Binder. Run by `make pages`."""

import ast
import re
import shutil
import subprocess
from urllib.parse import unquote

import nbformat
import pytest

from tests.site.built import CHAPTERS, ROOT, SOURCE_OF, parsed, stem

# A role, also in an f-string; a directive; an equation's label; a target.
MYST = re.compile(
    r"(?<![`\w{])\{[a-z:]+\}`[^`\s][^`]*`|\{\{[a-z:]+\}\}`|:::|```\{"
    r"|\$\$ *\([a-z][\w:-]*\)|^\([\w:-]+\)=$",
    re.MULTILINE,
)
LOCAL_LINK = re.compile(r"\]\(([\w./-]+\.\w+|(?=#))(?:#([^)]+))?\)")


def texts(cell):
    printed = [out.get("data", {}).get("text/markdown", "") for out in cell.get("outputs", [])]
    return [cell.source, *printed]


def headings(file):
    """As Jupyter names them in a link."""
    cells = nbformat.read(file, as_version=4).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    found = re.findall("^#+ (.*)", prose, re.MULTILINE)
    return [heading.replace("`", "").replace(" ", "-") for heading in found]


def assert_fit_for_jupyter(file):
    for cell in nbformat.read(file, as_version=4).cells:
        if cell.cell_type == "code":
            ast.parse(cell.source)
        for text in texts(cell):
            assert MYST.findall(text) == []
            assert text.count("<details>") == text.count("</details>"), text
            for name, section in LOCAL_LINK.findall(text):
                target = file.parent / name if name else file
                assert target.is_file(), name
                assert not section or unquote(section) in headings(target), section


def assert_nothing_is_lost(file, source):
    _, *cells = nbformat.read(file, as_version=4).cells
    copies = [cell for cell in cells if not cell.id.startswith("caption-")]
    for copy, original in zip(copies, nbformat.read(source, as_version=4).cells, strict=True):
        for line in original.source.splitlines():
            if not (MYST.search(line) or line.strip().startswith(":")):
                kept = re.split(r"\[|\]\([^)]*\)|</?details>|</?summary>", line)
                assert all(part in copy.source for part in kept), line


@pytest.mark.parametrize("path", CHAPTERS, ids=stem)
def test_a_download_stands_alone_and_says_how_to_get_the_package(path, tmp_path):
    link = parsed(path).select_one(".dropdown-download-buttons a[href$='.ipynb']")
    download = tmp_path / "download.ipynb"
    shutil.copy(path.parent / link["href"], download)
    advice = nbformat.read(download, as_version=4).cells[0]
    assert re.search(r'pip install ".*\[book\].*"', advice.source)
    assert_fit_for_jupyter(download)
    assert_nothing_is_lost(download, SOURCE_OF[path])


def test_binder_and_make_lab_get_linked_copies_which_are_never_overwritten(tmp_path):
    shutil.copytree(ROOT / "book", tmp_path / "book")
    for name in ("_config.yml", "_toc.yml"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([ROOT / ".binder/postBuild"], cwd=tmp_path, check=True)

    folder = tmp_path / "notebooks"
    assert sorted(map(stem, folder.iterdir())) == [*map(stem, CHAPTERS), "welcome"]
    for copy in folder.iterdir():
        assert_fit_for_jupyter(copy)
    for chapter in CHAPTERS:
        assert_nothing_is_lost(folder / f"{chapter.stem}.ipynb", SOURCE_OF[chapter])
    front_page = folder / "welcome.ipynb"
    assert "](01_problem.ipynb)" in front_page.read_text(encoding="utf-8")

    front_page.write_text("a reader's work")
    subprocess.run([ROOT / ".binder/postBuild"], cwd=tmp_path, check=True)
    assert front_page.read_text() == "a reader's work"


def test_binder_is_held_to_the_pins():
    [pins] = re.findall("^-c (.*)", (ROOT / ".binder/requirements.txt").read_text(), re.MULTILINE)
    assert (ROOT / ".binder" / pins).samefile(ROOT / "requirements.txt")
