import io

import matplotlib.style
import pytest
from matplotlib.figure import Figure


@pytest.mark.parametrize(
    ("kind", "type_3", "true_type"),
    [("pdf", b"/Subtype /Type3", b"/FontFile2"), ("ps", b"/FontType 3", b"/FontType 42")],
)
def test_the_books_style_writes_no_type_3_fonts(kind, type_3, true_type):
    file = io.BytesIO()
    with matplotlib.style.context("cbai.book"):
        figure = Figure()
        figure.suptitle(r"samples at $\delta = 0.1$")
        figure.savefig(file, format=kind)
    assert type_3 not in file.getvalue()
    assert true_type in file.getvalue()
