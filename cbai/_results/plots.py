"""Plots of results, instances and bounds. Each takes and returns Matplotlib axes."""

import textwrap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cbai._bounds.lower_bound import Bound
from cbai._checks import InputError, position, require_type
from cbai._instances.instance import Instance, truth_of
from cbai._model.limits import Limit
from cbai._model.problem import model_of
from cbai._results.group import Group, covariate_name
from cbai._results.result import Result
from cbai._results.summary import labelled_answer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette for colour-blind readers; an arm keeps its colour and marker everywhere.
_COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
_COVARIATE_COLORS = ("#332288", "#882255", "#777733", "#555555", "#8C510A")  # none is an arm's
_MARKERS = "osD^vPX<>"
_MOST_NAMED = 12


class _Point(NamedTuple):
    arm: int
    x: np.ndarray  # the estimate, then its bounds
    y: np.ndarray
    status: str


def _axes(ax: "Axes | None") -> "Axes":
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _text(label: Any, width: int = 50) -> str:
    """Keep a label from crowding out the plot, and Matplotlib from reading it as mathematics."""
    return textwrap.fill(str(label), width, max_lines=3, placeholder="...").replace("$", r"\$")


def _legend(ax: "Axes", handles: list[Any], labels: list[Any], **options: Any) -> None:
    if handles:
        legend = ax.legend(handles, ["-"] * len(handles), fontsize=9, **options)
        for text, label in zip(legend.get_texts(), labels):  # `legend` would hide "_control".
            text.set_text(_text(label, 38))


def _true_points(instance: Instance, j: int, metric: str | None) -> list[_Point]:
    problem, best = instance.problem, truth_of(instance).leaders()[j]
    means = instance.means[j, :, :, None].repeat(3, axis=2)  # bounds of no width
    across = problem.metrics.index(metric or problem.objective)
    arms = np.flatnonzero(model_of(problem).offered.reshape(problem.shape)[j]).tolist()
    return [_Point(i, means[i, across], means[i, 0], "best" if i == best else "open") for i in arms]


def _estimated_points(group: Group, metric: str | None) -> list[_Point]:
    """Across, an arm has the bounds of the limit that decides: broken, in doubt, or tightest."""
    points, unbounded = [], np.array([0, -np.inf, np.inf])
    for arm in group.arms:
        y, x = arm.means[group.metrics[0]], arm.means[metric or group.metrics[0]][[0, 0, 0]]
        if checks := [check for check in group.checks(arm) if check.limit.metric == metric]:
            deciding = min(checks, key=lambda c: (not c.broken, c.met, c.limit.sign * c.line))
            x = x + unbounded if np.isnan(deciding.interval[0]) else deciding.interval
        if np.isnan(arm.difference[0]):  # It never ran beside the others.
            y = y[0] + unbounded
        points.append(_Point(arm.position, x, y, arm.status))
    return points


def plot_tradeoff(
    source: Result | Instance,
    covariate: Any = None,
    *,
    metric: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """One covariate's arms: the objective against a constrained metric, with bounds and limits.

    A ring marks the answer, only if it is certified (or true, for an instance). Arms that are ruled
    out are hollow. Without constraints, the arms stand side by side. A limit against the control
    is drawn at the control's estimate. An arm's bar is then that of its difference from the
    control, so it lies inside the limit only once the arm is shown to meet it.

    Parameters
    ----------
    source
        A result, for its estimates, or an instance, for its true means.
    covariate, metric
        By default the first covariate and its first constrained metric.

    Examples
    --------
    >>> cbai.plot_tradeoff(cbai.example("stroke_trial"), "fibrillation").get_title()
    'fibrillation: no aspirin + low heparin'
    """
    require_type("source", source, Result, Instance)
    problem, model = source.problem, model_of(source.problem)
    j = 0 if covariate is None else position("covariate", covariate, problem.covariates)
    constrained = list(dict.fromkeys(limit.metric for limit in model.limits[j]))
    if metric is not None or constrained:
        metric = constrained[0 if metric is None else position("metric", metric, constrained)]
    covariate, ax = problem.covariates[j], _axes(ax)
    if isinstance(source, Result):
        points = _estimated_points(Group(source, j), metric)
        title = labelled_answer(source, covariate)
    else:
        points, best = _true_points(source, j, metric), source.best[covariate]
        said = "no feasible arm" if best is None else best
        title = f"{covariate_name(problem, covariate) or 'Answer'}: {said}"
    if metric is None:
        points = [point._replace(x=np.full(3, at)) for at, point in enumerate(points)]
    names = [problem.arms[point.arm] for point in points]
    handles = [_draw_arm(ax, *point) for point in points]
    ax.margins(0.12)
    if metric is None:
        ax.set_xlabel("arm")
        if len(points) <= _MOST_NAMED:
            ax.set_xticks(range(len(points)), map(_text, names))
    else:
        control = points[names.index(problem.control)].x[0] if problem.control in names else np.nan
        _draw_limits(ax, [limit for limit in model.limits[j] if limit.metric == metric], control)
    if isinstance(source, Result):
        names = [f"{name} ({point.status})" for name, point in zip(names, points)]
    shown = [at for at, p in enumerate(points) if p.status == "best" or len(points) <= _MOST_NAMED]
    handles, names = [handles[at] for at in shown], [names[at] for at in shown]
    _legend(ax, handles, names, loc="upper left", bbox_to_anchor=(1, 1))
    better = "higher" if problem.minimize is None else "lower"
    ax.set_title(_text(title))
    ax.set_ylabel(_text(f"{problem.objective} ({better} is better)"))
    return ax


def _draw_arm(ax: "Axes", i: int, x: np.ndarray, y: np.ndarray, status: str) -> Any:
    """An unbounded direction is dotted."""
    color, marker = _COLORS[i % len(_COLORS)], _MARKERS[i % len(_MARKERS)]
    if np.isfinite(x[0] + y[0]):
        for xs, ys, whole_line, through in (
            (x[1:], y[[0, 0]], ax.axhline, y[0]),
            (x[[0, 0]], y[1:], ax.axvline, x[0]),
        ):
            if np.isfinite([xs, ys]).all():
                ax.plot(xs, ys, color=color, lw=1, alpha=0.7)
            else:
                whole_line(through, color=color, lw=0.7, ls=":")
    if status == "best":
        ax.plot(x[0], y[0], "o", ms=17, mfc="none", mec="black", mew=1.3, zorder=4)
    face = "white" if status == "out" else color
    return ax.plot(x[0], y[0], marker, ms=8, color=color, mfc=face, mew=1.5, zorder=3)[0]


def _draw_limits(ax: "Axes", limits: list[Limit], control: float) -> None:
    placed = [(c.bound + (c.ratio and c.ratio * control), c.sign) for c in limits]
    placed = [(at, sign) for at, sign in placed if np.isfinite(at)]
    for at, _ in placed:
        ax.plot([at, at], [0, 1], "k--", lw=1, transform=ax.get_xaxis_transform())
        ax.update_datalim([(at, 0)], updatey=False)
    ax.autoscale_view()
    left, right = ax.get_xlim()
    for at, sign in placed:
        ax.axvspan(at, right if sign > 0 else left, color="0.92", lw=0, zorder=0)
    ax.set_xlim(left, right)
    ax.locator_params("x", nbins=6)
    ax.set_xlabel(_text(f"{limits[0].metric} (grey: outside the limit{'s' * (len(limits) > 1)})"))


def plot_allocation(source: Result | Bound, *, ax: "Axes | None" = None) -> "Axes":
    """Where a result's samples went, or where a bound says that they should go.

    Bars for up to 12 arms and 12 covariates; beyond that, a heat map.

    Examples
    --------
    >>> cbai.plot_allocation(cbai.lower_bound(cbai.example("two_by_four"))).get_ylabel()
    'share of samples'
    """
    require_type("source", source, Result, Bound)
    problem, ax = source.problem, _axes(ax)
    if isinstance(source, Result):
        amounts, unit = np.zeros(problem.shape, int), "samples"
        amounts.flat[model_of(problem).offered] = source.table["n"]
        _flag_if_void(ax, source)
    else:
        amounts, unit = source.weights, f"share of {'spend' if np.ptp(problem.cost) else 'samples'}"
    n_covariates, n_arms = problem.shape
    if max(problem.shape) > _MOST_NAMED:
        ax.figure.colorbar(ax.imshow(amounts, aspect="auto", cmap="cividis"), ax=ax, label=unit)
        ax.set(xlabel="arm (position)", ylabel="covariate (position)")
        ax.locator_params(integer=True, min_n_ticks=1)
        return ax
    width, places = 0.8 / n_arms, np.arange(n_covariates)
    bars = [
        ax.bar(
            places + (i + 0.5) * width - 0.4,
            amounts[:, i],
            0.92 * width,
            color=_COLORS[i % len(_COLORS)],
            hatch="//" if i >= len(_COLORS) else None,
        )
        for i in range(n_arms)
    ]
    ax.set_xticks(places, map(_text, problem.covariates))
    ax.set(xlabel="covariate", ylabel=unit)
    _legend(ax, bars, list(problem.arms), title="arm", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_progress(result: Result, *, ax: "Axes | None" = None) -> "Axes":
    """Each covariate's weakest claim on its way to being proved, which it is at 1.

    A per-sample rule must have been run with ``record=``.

    Examples
    --------
    >>> instance = cbai.example("two_by_four")
    >>> cbai.plot_progress(cbai.identify(instance.problem, instance.sample, rng=0)).get_xlabel()
    'samples'
    """
    require_type("result", result, Result)
    if (path := result.path) is None:
        raise InputError("result has no path to plot; run identify with record=True")
    ax, covariates, ceiling = _axes(ax), result.problem.covariates, 1.25
    lines = [
        ax.plot(
            path.samples,
            np.minimum(path.progress[:, j], ceiling),
            color=_COVARIATE_COLORS[j % len(_COVARIATE_COLORS)],
            marker=_MARKERS[j % len(_MARKERS)],
            markevery=[-1],
        )[0]
        for j in range(len(covariates))
    ]
    ax.locator_params("x", nbins=4, integer=True)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.axhline(1, color="black", ls="--", lw=1)
    ax.set(xlabel="samples", ylabel="evidence / evidence needed", ylim=(0, ceiling + 0.05))
    if len(covariates) <= _MOST_NAMED:
        names = [labelled_answer(result, covariate) for covariate in covariates]
        _legend(ax, lines, names, loc="upper left", bbox_to_anchor=(1, 1))
    _flag_if_void(ax, result)
    return ax


def _flag_if_void(ax: "Axes", result: Result) -> None:
    if result.misfit:
        ax.set_title("the linear model does not fit")
    elif result.withheld:
        ax.set_title("the answer is withheld")
