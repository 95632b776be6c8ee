"""What the plots share: colours, axes, and labels that stay text."""

import textwrap
from typing import TYPE_CHECKING, Any

from cbai._results.formats import isolated

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette for colour-blind readers; an arm keeps its colour and marker everywhere.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
MARKERS = "osD^vPX<>"
MOST_NAMED = 12


def axes_or_new(ax: "Axes | None") -> "Axes":
    import matplotlib.pyplot as plt

    if ax is None:
        _, ax = plt.subplots(layout="constrained")
    return ax


def as_label(label: Any, width: int = 50) -> str:
    """Keep a label from crowding out the plot, and Matplotlib from reading it as mathematics."""
    wrapped = textwrap.fill(isolated(label), width, max_lines=3, placeholder="...")
    return wrapped.replace("$", r"\$")


def add_legend(ax: "Axes", handles: list[Any], labels: list[Any], title: str | None = None) -> None:
    if not handles:
        return
    blanks = ["-"] * len(handles)  # `legend` would hide a label such as "_control".
    legend = ax.legend(
        handles, blanks, fontsize=9, title=title, loc="upper left", bbox_to_anchor=(1, 1)
    )
    for text, label in zip(legend.get_texts(), labels):
        text.set_text(as_label(label, 38))
