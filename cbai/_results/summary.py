"""A result in words: printed, in a notebook, or as a report. The words are in `templates`."""

import math
from functools import cache
from typing import TYPE_CHECKING, Any

from cbai._checks import InputError, as_path
from cbai._model.frames import NO_MATHS, as_text
from cbai._model.problem import model_of
from cbai._results import charts, formats
from cbai._results.group import Groups, covariate_name
from cbai._results.verdict import FOR_THE_ANALYST

if TYPE_CHECKING:
    import jinja2

    from cbai._results.result import Result

_MOST_COVARIATES_PRINTED = 20
_MOST_COVARIATES_REPORTED = 200


def labelled_answer(result: "Result", covariate: Any) -> str:
    """The one wording of a covariate and its answer, for text and plots."""
    arm = result.best.get(covariate)
    if result.misfit:
        said = "no answer: the linear model does not fit"
    elif result.withheld:
        said = "no answer: it is withheld"
    elif arm is None:
        said = "no feasible arm" if covariate in result.best else "undecided"
    elif arm in ("undecided", "no feasible arm", "None"):
        said = f"the arm {arm!r}"
    else:
        said = formats.isolated(arm)
    name = covariate_name(result.problem, covariate) or "Answer"
    return f"{formats.isolated(name)}: {said}"


def _metrics_by_noise(groups: Groups) -> dict[tuple[str, float, float], list[str]]:
    """The metrics, by what the guarantee takes their noise to be and by their range."""
    declared = model_of(groups.problem)
    found: dict[tuple[str, float, float], list[str]] = {}
    for m, metric in enumerate(declared.metrics):
        low, high = groups.model.ranges[m].tolist()
        if not declared.sigma[:, m].any():
            kind = "constant"
        elif groups.verdict.rounds is None:
            kind = "Gaussian"
        elif math.isfinite(high):
            kind = "range" if math.isfinite(declared.ranges[m, 1]) else "assumed range"
        else:
            kind = "estimated" if math.isnan(declared.sigma[0, m]) else "sigma"
        found.setdefault((kind, low, high), []).append(metric)
    return found


def _is_out_of_money(result: "Result") -> bool:
    dearest = result.problem.cost[result.problem.design].max()
    return result.budget is not None and bool(result.spent + dearest > result.budget)


@cache
def _templates(as_page: bool) -> "jinja2.Environment":
    """The page has an environment of its own, so that the phrases it shares are escaped too."""
    import jinja2
    from markupsafe import Markup

    def in_page(label: Any) -> str:
        return Markup("<bdi>{}</bdi>").format(formats.without_direction_controls(label))

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cbai._results"),
        autoescape=as_page,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["name"] = in_page if as_page else formats.isolated
    templates.filters["plain"] = formats.isolated
    templates.globals["labelled_answer"] = labelled_answer
    templates.globals["counted"] = formats.counted
    templates.globals["relative"] = formats.relative
    templates.globals["charts_of"] = charts.charts_of
    return templates


def _render(
    name: str, result: "Result", groups: Groups, most: int, title: str | None = None
) -> str:
    is_void = result.misfit or result.withheld
    template = _templates(as_page=name.endswith(".html")).get_template(name)
    return template.render(
        result=result,
        problem=result.problem,
        groups=[] if is_void else groups.at_most(most),
        noise=_metrics_by_noise(groups),
        span=groups.span,
        out_of_money=_is_out_of_money(result),
        title=title,
        reasons=[reason.partition(FOR_THE_ANALYST) for reason in result.withheld],
    )


def as_plain_text(result: "Result", groups: Groups) -> str:
    return _render("summary.txt", result, groups, _MOST_COVARIATES_PRINTED).rstrip("\n")


def as_html(result: "Result", groups: Groups) -> str:
    """The printed lines, for a notebook. Those that are neither details nor sentences are bold."""
    lines = []
    for line in as_plain_text(result, groups).splitlines():
        if line.startswith("    "):
            style = "margin:0 0 0 2em;display:list-item"
        elif line.endswith("."):
            style = "margin:.5em 0 .1em"
        else:
            style = "margin:.5em 0 .1em;font-weight:bold"
        lines.append(f'<p style="{style}">{as_text(line)}</p>')
    if result.misfit or result.withheld:
        edge = "#d55e00"  # red
    elif result.certified:
        edge = "#009e73"  # green
    else:
        edge = "#e69f00"  # orange
    style = f"border-left:4px solid {edge};padding:.1em .8em;overflow-wrap:anywhere"
    return f'<div class="cbai-result {NO_MATHS}" style="{style}">{"".join(lines)}</div>'


def write_report(result: "Result", groups: Groups, path: Any, title: str | None) -> None:
    target = as_path(path)
    if not target.parent.is_dir() or target.is_dir():
        raise InputError(f"path must name a file in a folder that exists; got {str(path)!r}")
    if not isinstance(title, str | None):
        raise InputError(f"title must be text; got {type(title).__name__}")
    page = _render("report.html", result, groups, _MOST_COVARIATES_REPORTED, title)
    target.write_text(page, encoding="utf-8")
