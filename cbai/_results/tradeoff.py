"""The plot of one covariate's arms: the objective against a constrained metric."""

from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cbai._checks import position, require_type
from cbai._instances.instance import Instance, truth_of
from cbai._model.limits import Limit
from cbai._model.problem import model_of
from cbai._results.arms import Arm, Check
from cbai._results.drawing import COLORS, MARKERS, MOST_NAMED, add_legend, as_label, axes_or_new
from cbai._results.formats import Interval, counted, isolated
from cbai._results.group import Group, covariate_name, is_rate
from cbai._results.result import Result, groups_of
from cbai._results.summary import labelled_answer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEWEST_CONTENDERS = 6


class _Point(NamedTuple):
    style: int  # which colour and marker
    x: Interval
    y: Interval
    status: str


def plot_tradeoff(
    source: Result | Instance,
    covariate: Any = None,
    *,
    metric: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """One covariate's arms: the objective against a constrained metric, with bounds and limits.

    A ring marks the answer, only if it is certified (or true, for an instance). Arms that are ruled
    out are hollow. Without constraints, the arms stand side by side. Rates are in percent. Where a
    result has over 12 arms, the plot frames the closest contenders, and the rest are grey dots.

    A limit against the control is drawn at the control's estimate. An arm's bar is then that of its
    difference from the control, so it lies inside the limit only once the arm is shown to meet it.
    Under drift, that puts an arm elsewhere than its own average does, which a fixed limit is on.
    A metric with both kinds of limit is then drawn with the kind that is harder to meet.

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
    problem = source.problem
    model = groups_of(source).model if isinstance(source, Result) else model_of(problem)
    j = 0 if covariate is None else position("covariate", covariate, problem.covariates)
    covariate = problem.covariates[j]
    constrained = list(dict.fromkeys(limit.metric for limit in model.limits[j]))
    if metric is not None:
        position("metric", metric, constrained)
    elif constrained:
        metric = constrained[0]
    limits = [limit for limit in model.limits[j] if limit.metric == metric]

    ax = axes_or_new(ax)
    ax.margins(0.12)
    if isinstance(source, Result):
        _draw_result(ax, groups_of(source).group(j), problem.objective, limits)
        title = labelled_answer(source, covariate)
    else:
        _draw_instance(ax, source, j, limits)
        best = source.best[covariate]
        said = "no feasible arm" if best is None else isolated(best)
        name = covariate_name(problem, covariate) or "Answer"
        title = f"{isolated(name)}: {said}"
    if metric is not None and is_rate(model, metric):
        ax.xaxis.set_major_formatter(_in_percent)
    if is_rate(model, problem.objective):
        ax.yaxis.set_major_formatter(_in_percent)
    better = "higher" if problem.minimize is None else "lower"
    ax.set_title(as_label(title))
    ax.set_ylabel(as_label(f"{problem.objective} ({better} is better)"))
    return ax


def _in_percent(value: float, _position: float) -> str:
    return f"{round(100 * value, 10):g}%"


def _exact(value: float) -> Interval:
    return Interval(value, value, value)


def _if_bounded(interval: Interval) -> Interval:
    return interval if interval.is_bounded else _exact(interval.estimate)


def _draw_instance(ax: "Axes", instance: Instance, j: int, limits: list[Limit]) -> None:
    problem = instance.problem
    best = truth_of(instance).leaders()[j]
    means = instance.means[j]
    metric = limits[0].metric if limits else problem.objective
    across = means[:, problem.metrics.index(metric)]
    offered = model_of(problem).offered.reshape(problem.shape)[j]
    points = []
    names = []
    for i in np.flatnonzero(offered).tolist():
        status = "best" if i == best else "open"
        points.append(_Point(i, _exact(across[i]), _exact(means[i, 0]), status))
        names.append(problem.arms[i])
    control = np.nan
    if problem.control in names:
        control = across[problem.arms.index(problem.control)]
    handles = _draw_arms(ax, points, names, limits, control)
    if len(points) > MOST_NAMED:  # Only the best arm is named.
        is_best = [point.status == "best" for point in points]
        handles = list(compress(handles, is_best))
        names = list(compress(names, is_best))
    add_legend(ax, handles, names)


def _draw_result(ax: "Axes", group: Group, objective: str, limits: list[Limit]) -> None:
    control = np.nan
    if limits and group.control:
        control = group.control.means[limits[0].metric].estimate
    limits = _on_one_axis(group, limits, control)
    contenders = sorted(_contenders(group), key=lambda arm: arm.position)
    points = [_point(arm, objective, limits, control) for arm in contenders]
    labels = [f"{isolated(arm.label)} ({arm.status})" for arm in contenders]
    if len(group.arms) > MOST_NAMED:
        # Colour them afresh, since their own colours could repeat. A missing bound goes into the
        # label, since so many dotted lines would hide the points.
        for at, point in enumerate(points):
            if not (point.x.is_bounded and point.y.is_bounded):
                labels[at] += ", lacks a bound"
            points[at] = _Point(at, _if_bounded(point.x), _if_bounded(point.y), point.status)
    handles = _draw_arms(ax, points, [arm.label for arm in contenders], limits, control)

    drawn = {arm.position for arm in contenders}
    rest = [arm for arm in group.arms if arm.position not in drawn]
    title = None
    if rest and limits:
        other_points = [_point(arm, objective, limits, control) for arm in rest]
        dots, in_view = _draw_in_frame(ax, other_points)
        handles.append(dots)
        labels.append(f"{counted(len(rest), 'more arm')}, {in_view:,} in view")
    elif rest:
        title = f"the closest {len(contenders)} of {len(group.arms):,} arms"
    add_legend(ax, handles, labels, title)


def _contenders(group: Group) -> list[Arm]:
    """All arms if they are few. Otherwise those still open, up to a dozen, or else the closest.

    An arm without bounds stays open however far behind it seems, so it is left out if enough
    others have bounds.
    """
    if len(group.arms) <= MOST_NAMED:
        return list(group.arms)
    arms = [arm for arm in group.arms if arm is group.leader or arm.from_reference.is_bounded]
    if len(arms) < _FEWEST_CONTENDERS:
        arms = list(group.arms)
    wanted = sum(arm.status != "out" or arm is group.control for arm in arms)
    return arms[: np.clip(wanted, _FEWEST_CONTENDERS, MOST_NAMED)]


def _control_part(limit: Limit, control: float) -> float:
    return limit.ratio * control if limit.ratio else 0.0


def _placed(check: Check, control: float) -> Interval:
    """A check's value, moved to where the control's estimate puts its limit."""
    shift = _control_part(check.limit, control)
    value = check.value
    return Interval(value.estimate + shift, value.low + shift, value.high + shift)


def _on_one_axis(group: Group, limits: list[Limit], control: float) -> list[Limit]:
    """The limits that one axis can show: all, unless they would put an arm in different places."""
    for arm in group.arms:
        checks = [check for check in arm.checks if check.limit in limits and check.value.is_known]
        if not checks:
            continue
        places = [_placed(check, control).estimate for check in checks]
        narrowest = min(check.value.width for check in checks)
        if np.ptp(places) > 0.1 * narrowest + 1e-9 * abs(places[0]):
            tightest = max(checks, key=lambda check: check.excess).limit
            return [limit for limit in limits if limit.ratio == tightest.ratio]
    return limits


def _point(arm: Arm, objective: str, limits: list[Limit], control: float) -> _Point:
    """Across, an arm has the bounds of the limit that decides: broken, in doubt, or tightest."""
    y = arm.means[objective]
    if not arm.from_reference.is_known:  # It never ran beside the others.
        y = Interval(y.estimate, -np.inf, np.inf)
    metric = limits[0].metric if limits else objective
    x = _exact(arm.means[metric].estimate)
    checks = [check for check in arm.checks if check.limit in limits]
    if checks:
        deciding = min(checks, key=lambda check: (not check.broken, check.met, -check.excess))
        placed = _placed(deciding, control)
        x = placed if placed.is_known else Interval(x.estimate, -np.inf, np.inf)
    return _Point(arm.position, x, y, arm.status)


def _draw_arms(
    ax: "Axes", points: list[_Point], names: list[Any], limits: list[Limit], control: float
) -> list[Any]:
    """Returns a handle for each point."""
    if limits:
        handles = [_draw_arm(ax, point) for point in points]
        _draw_limits(ax, limits, control)
        return handles
    ax.set_xlabel("arm")
    handles = [_draw_arm(ax, point._replace(x=_exact(at))) for at, point in enumerate(points)]
    if len(points) <= MOST_NAMED:
        ax.set_xticks(range(len(points)), map(as_label, names))
    return handles


def _draw_arm(ax: "Axes", point: _Point) -> Any:
    """A direction without bounds is dotted."""
    style, x, y, status = point
    color = COLORS[style % len(COLORS)]
    marker = MARKERS[style % len(MARKERS)]
    if np.isfinite(x.estimate + y.estimate):
        if x.is_bounded:
            ax.plot([x.low, x.high], [y.estimate] * 2, color=color, lw=1, alpha=0.7)
        else:
            ax.axhline(y.estimate, color=color, lw=0.7, ls=":")
        if y.is_bounded:
            ax.plot([x.estimate] * 2, [y.low, y.high], color=color, lw=1, alpha=0.7)
        else:
            ax.axvline(x.estimate, color=color, lw=0.7, ls=":")
    if status == "best":
        ax.plot(x.estimate, y.estimate, "o", ms=17, mfc="none", mec="black", mew=1.3, zorder=4)
    face = "white" if status == "out" else color
    [handle] = ax.plot(x.estimate, y.estimate, marker, ms=8, c=color, mfc=face, mew=1.5, zorder=3)
    return handle


def _draw_in_frame(ax: "Axes", points: list[_Point]) -> tuple[Any, int]:
    """Dots that leave the frame as it is. Returns their handle, and how many are in view."""
    left, right = ax.get_xlim()
    bottom, top = ax.get_ylim()
    x = np.array([point.x.estimate for point in points])
    y = np.array([point.y.estimate for point in points])
    [dots] = ax.plot(x, y, ".", color="0.55", ms=5, zorder=2)
    ax.set(xlim=(left, right), ylim=(bottom, top))
    in_view = (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
    return dots, int(in_view.sum())


def _draw_limits(ax: "Axes", limits: list[Limit], control: float) -> None:
    lines = []
    for limit in limits:
        at = limit.bound + _control_part(limit, control)
        if not np.isfinite(at):  # The control has no estimate yet.
            continue
        lines.append((at, limit.sign))
        ax.plot([at, at], [0, 1], "k--", lw=1, transform=ax.get_xaxis_transform())
        ax.update_datalim([(at, 0)], updatey=False)
    ax.autoscale_view()
    left, right = ax.get_xlim()
    for at, sign in lines:
        ax.axvspan(at, right if sign > 0 else left, color="0.92", lw=0, zorder=0)
    ax.set_xlim(left, right)
    ax.locator_params("x", nbins=6)
    outside = "the limits" if len(limits) > 1 else "the limit"
    ax.set_xlabel(as_label(f"{limits[0].metric} (grey: outside {outside})"))
