"""The notebooks that readers download: plain copies, each of which stands alone."""

from pathlib import Path

import nbformat
from book_plain import PlainCopy
from sphinx.application import Sphinx

HOW_TO_INSTALL = """\
**Before you run this notebook,** install `cbai`. It is not on PyPI. {where}, with Python 3.11 or
later, run:

```sh
pip install "{package}"
```

Then open this file with `jupyter lab`, and run all cells to draw the figures."""


def prepare_downloads(app: Sphinx, error: Exception | None) -> None:
    if error:
        return
    address = app.config.html_theme_options["repository_url"]
    if address:
        where = "In a terminal"
        package = f"cbai[book] @ git+{address}"
    else:
        where = "In a clone of this book's repository"
        package = ".[book]"
    advice = HOW_TO_INSTALL.format(where=where, package=package)
    downloads = Path(app.outdir, "_sources")
    for file in downloads.rglob("*.ipynb"):
        page = file.relative_to(downloads).with_suffix("").as_posix()
        if page in app.env.found_docs:
            nbformat.write(PlainCopy(app, page, neighbours=[]).notebook(advice), file)
        else:  # Left by the build of a chapter since renamed.
            file.unlink()
