"""A slider over a figure that works with a live kernel, and in a built page without one."""

import base64
import html
import io
import json
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from cbai._checks import InputError, position
from cbai._model.frames import NO_MATHS, as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ON_INPUT = (
    "const box = this.closest('figure'), name = JSON.parse(this.dataset.names)[this.value];"
    "box.querySelectorAll('img').forEach((frame, at) => frame.hidden = at != this.value);"
    "box.querySelector('output').textContent = name; this.setAttribute('aria-valuetext', name)"
)


def slider(
    draw: Callable[[Any], "Figure"],
    stops: Iterable[Any],
    *,
    label: str,
    caption: str,
    alt: str | None = None,
    start: Any = None,
) -> Any:
    """Show ``draw(value)`` under a slider; make this the last expression of a notebook cell.

    In a live notebook it is an ipywidgets box (which needs that package). Where the environment
    variable ``CBAI_STATIC_SLIDERS`` is set, as when the book is built, every stop is drawn at once
    into HTML that needs no kernel.

    Parameters
    ----------
    draw
        A function from a stop to a new Matplotlib figure.
    stops, start
        The slider's values, and the one shown first (by default the first).
    label, caption, alt
        Plain text: the slider's name, the caption, and a description for those who cannot see the
        figure (by default the caption).

    Examples
    --------
    >>> def draw(limit):
    ...     instance = cbai.example("two_by_four").replace(constraints=[f"g1 <= {limit}"])
    ...     return cbai.plot_tradeoff(instance, 1).figure
    >>> box = cbai.slider(draw, [0.5, 0.8], label="limit", caption="The answer jumps.")
    >>> box.children[0].value = 0.8
    """
    values = list(stops)
    if len(values) < 2:
        raise InputError(f"stops must hold at least two values; got {values!r}")
    first = 0 if start is None else position("start", start, values)
    names = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
    if not os.environ.get("CBAI_STATIC_SLIDERS"):
        return _live(draw, values, names, first, label, caption)
    from IPython.display import HTML

    frames = ""
    for at, name in enumerate(names):
        picture = _render(draw(values[at]), "webp")
        source = f"data:image/webp;base64,{base64.b64encode(picture).decode()}"
        description = html.escape(f"{alt or caption} ({label}: {name})")
        hidden = "" if at == first else " hidden"
        frames += f'<img src="{source}" alt="{description}"{hidden}>'
    return HTML(
        f'<figure class="cbai-slider {NO_MATHS}"><label>{as_text(label)} <input type="range" '
        f'min="0" max="{len(values) - 1}" value="{first}" autocomplete="off" '
        f'aria-valuetext="{html.escape(names[first])}" '
        f'data-names="{html.escape(json.dumps(names))}" oninput="{_ON_INPUT}"> '
        f"<output>{as_text(names[first])}</output></label>{frames}"
        f"<figcaption>{as_text(caption)}</figcaption></figure>"
    )


def _render(figure: "Figure", kind: str) -> bytes:
    import matplotlib.pyplot as plt

    buffer = io.BytesIO()
    options = {"lossless": True, "method": 2} if kind == "webp" else {}
    figure.savefig(buffer, format=kind, dpi=120, pil_kwargs=options)
    plt.close(figure)
    return buffer.getvalue()


def _live(
    draw: Callable[[Any], "Figure"],
    values: list[Any],
    names: list[str],
    first: int,
    label: str,
    caption: str,
) -> Any:
    import ipywidgets

    # To ipywidgets, None means that nothing is chosen.
    choices = [name if value is None else value for name, value in zip(names, values)]
    control = ipywidgets.SelectionSlider(
        options=list(zip(names, choices)),
        index=first,
        description=label,
        continuous_update=False,
        style={"description_width": "initial"},
        layout={"width": "32em", "max_width": "100%"},
    )
    picture = ipywidgets.Image(
        value=_render(draw(values[first]), "png"), layout={"max_width": "100%", "width": "48em"}
    )

    def redraw(change: dict[str, Any]) -> None:
        picture.value = _render(draw(values[change["new"]]), "png")

    # By position, since stops such as 1 and 1.0 are equal and may still be drawn differently.
    control.observe(redraw, "index")
    return ipywidgets.VBox([control, picture, ipywidgets.HTML(as_text(caption))])
