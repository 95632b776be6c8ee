"""A result in words: printed, in a notebook, or as a report. The words are in `templates`."""

import math
from functools import cache
from typing import TYPE_CHECKING, Any

from cbai._checks import InputError, as_path
from cbai._model.frames import NO_MATHS, as_text
from cbai._model.problem import model_of
from cbai._results import formats
from cbai._results.findings import Findings, details_of
from cbai._results.group import covariate_name, groups

if TYPE_CHECKING:
    import jinja2

_MOST_COVARIATES_PRINTED, _MOST_COVARIATES_REPORTED = 20, 200


def labelled_answer(result: Findings, covariate: Any) -> str:
    """The one wording of a covariate and its answer, for text and plots."""
    arm = result.best.get(covariate)
    if result.misfit:
        said = "no answer: the linear model does not fit"
    elif result.withheld:
        said = "no answer: it is withheld"
    elif arm is None:
        said = "no feasible arm" if covariate in result.best else "undecided"
    else:
        said = f"the arm {arm!r}" if arm in ("undecided", "no feasible arm", "None") else str(arm)
    return f"{covariate_name(result.problem, covariate) or 'Answer'}: {said}"


def _metrics_by_noise(result: Findings) -> dict[tuple[str, float, float], list[str]]:
    """The metrics, by what the guarantee takes their noise to be and by their range."""
    model, ranges = model_of(result.problem), details_of(result).ranges.tolist()
    found: dict[tuple[str, float, float], list[str]] = {}
    for metric, sigma, declared, used in zip(model.metrics, model.sigma.T, model.ranges, ranges):
        if not sigma.any():
            kind = "constant"
        elif result.rounds is None:
            kind = "Gaussian"
        elif math.isfinite(used[1]):
            kind = "range" if math.isfinite(declared[1]) else "assumed range"
        else:
            kind = "estimated" if math.isnan(sigma[0]) else "sigma"
        found.setdefault((kind, used[0], used[1]), []).append(metric)
    return found


@cache
def _templates(escaped: bool) -> "jinja2.Environment":
    """The page has an environment of its own, so that the phrases it shares are escaped too."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cbai._results"),
        autoescape=escaped,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests.update(finite=math.isfinite)
    helpers = labelled_answer, formats.counted, formats.in_a_row, formats.relative
    templates.globals.update({helper.__name__: helper for helper in helpers})
    return templates


def _render(name: str, result: Findings, most_covariates: int, title: str | None = None) -> str:
    period, periods = formats.period_span(details_of(result).periods)
    template = _templates(name.endswith(".html")).get_template(name)
    return template.render(
        result=result,
        problem=result.problem,
        groups=groups(result, most_covariates),
        noise=_metrics_by_noise(result),
        period=period,
        periods=periods,
        title=title,
    )


def as_plain_text(result: Findings) -> str:
    return _render("summary.txt", result, _MOST_COVARIATES_PRINTED).rstrip("\n")


def as_html(result: Findings) -> str:
    """The printed lines, for a notebook. Those that are neither details nor sentences are bold."""
    lines = []
    for line in as_plain_text(result).splitlines():
        style = "margin:.5em 0 .1em" + ";font-weight:bold" * (not line.endswith("."))
        style = "margin:0 0 0 2em;display:list-item" if line.startswith("    ") else style
        lines.append(f'<p style="{style}">{as_text(line)}</p>')
    edge = "#009e73" if result.certified else "#e69f00"
    if result.misfit or result.withheld:
        edge = "#d55e00"
    style = f"border-left:4px solid {edge};padding:.1em .8em;overflow-wrap:anywhere"
    return f'<div class="cbai-result {NO_MATHS}" style="{style}">{"".join(lines)}</div>'


def write_report(result: Findings, path: Any, title: str | None) -> None:
    target = as_path(path)
    if not target.parent.is_dir() or target.is_dir():
        raise InputError(f"path must name a file in a folder that exists; got {str(path)!r}")
    if not isinstance(title, str | None):
        raise InputError(f"title must be text; got {type(title).__name__}")
    page = _render("report.html", result, _MOST_COVARIATES_REPORTED, title)
    target.write_text(page, encoding="utf-8")
