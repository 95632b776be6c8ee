"""The notebooks that `make lab` and Binder open: plain copies, side by side in `notebooks/`.

Usage, from the top of the clone: python book/_tools/book_lab.py
"""

import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from book_plain import PlainCopy
from jupyter_book.sphinx import build_sphinx
from sphinx.application import Sphinx
from sphinx.builders.dummy import DummyBuilder

FOLDER = "notebooks"
NOTE = "*This copy is yours to change. To draw its figures, choose Run → Run All Cells.*"


class LabBuilder(DummyBuilder):
    """Only Sphinx knows the numbers of the equations and the text of the citations."""

    name = "lab"

    def write(self, *which_pages: Any) -> None:
        pages = [page for page in self.env.found_docs if "kernelspec" in self.env.metadata[page]]
        for page in pages:
            notebook = PlainCopy(self.app, page, neighbours=pages).notebook(NOTE)
            nbformat.write(notebook, self.outdir / f"{Path(page).name}.ipynb")


def launch_the_copy(app: Sphinx, name: str, template: str, context: Any, page: Any) -> None:
    """The theme points Binder at a page's source, which is MyST and need not be a notebook."""
    copy = f"{FOLDER}/{Path(name).name}.ipynb"
    for group in context.get("header_buttons", []):
        if group.get("label") == "launch-buttons":
            for button in group["buttons"]:
                button["url"] = re.sub(rf"{re.escape(name)}\.\w+$", copy, button["url"])


def write_copies(root: Path) -> None:
    if (root / FOLDER).exists():
        print(f"{FOLDER}/ stays as you left it. For fresh copies, rename or delete it.")
        return
    print(f"Copying the chapters into {FOLDER}/ ...", flush=True)
    with TemporaryDirectory() as scratch:
        copies = Path(scratch, FOLDER)
        failure = build_sphinx(
            root,
            copies,
            builder=LabBuilder.name,
            noconfig=True,
            path_config=root / "_config.yml",
            confoverrides={
                "external_toc_path": str(root / "_toc.yml"),
                "latex_individualpages": False,  # Jupyter Book insists on being told.
                "nb_execution_mode": "off",
            },
            quiet=True,
        )
        if failure:
            sys.exit(1)
        shutil.copytree(copies, root / FOLDER, ignore=shutil.ignore_patterns("_static"))


if __name__ == "__main__":
    write_copies(Path.cwd())
