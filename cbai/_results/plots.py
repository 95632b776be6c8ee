"""Plots of where the samples went, and of how the evidence grew."""

from typing import TYPE_CHECKING

import numpy as np

from cbai._bounds.lower_bound import Bound
from cbai._checks import InputError, require_type
from cbai._model.problem import model_of
from cbai._results.drawing import COLORS, MARKERS, MOST_NAMED, add_legend, as_label, axes_or_new
from cbai._results.result import Result, groups_of
from cbai._results.summary import labelled_answer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COVARIATE_COLORS = ("#332288", "#882255", "#777733", "#555555", "#8C510A")  # none is an arm's
_CEILING = 1.25  # of the evidence that is drawn, as a share of what is needed


def plot_allocation(source: Result | Bound, *, ax: "Axes | None" = None) -> "Axes":
    """Where a result's samples went, or where a bound says that they should go.

    Bars for up to 12 arms and 12 covariates; beyond that, a heat map.

    Examples
    --------
    >>> cbai.plot_allocation(cbai.lower_bound(cbai.example("two_by_four"))).get_ylabel()
    'share of samples'
    """
    require_type("source", source, Result, Bound)
    problem = source.problem
    ax = axes_or_new(ax)
    if isinstance(source, Result):
        unit = "samples"
        counts = groups_of(source).verdict.counts
        amounts = np.where(model_of(problem).offered, counts, 0).reshape(problem.shape)
        _flag_if_void(ax, source)
    else:
        unit = "share of spend" if np.ptp(problem.cost) else "share of samples"
        amounts = source.weights
    n_covariates, n_arms = problem.shape
    if max(problem.shape) > MOST_NAMED:
        image = ax.imshow(amounts, aspect="auto", cmap="cividis")
        ax.figure.colorbar(image, ax=ax, label=unit)
        ax.set(xlabel="arm (position)", ylabel="covariate (position)")
        ax.locator_params(integer=True, min_n_ticks=1)
        return ax
    width = 0.8 / n_arms
    places = np.arange(n_covariates)
    bars = []
    for i in range(n_arms):
        centres = places + (i + 0.5) * width - 0.4
        color = COLORS[i % len(COLORS)]
        hatch = "//" if i >= len(COLORS) else None
        bars.append(ax.bar(centres, amounts[:, i], 0.92 * width, color=color, hatch=hatch))
    ax.set_xticks(places, map(as_label, problem.covariates))
    ax.set(xlabel="covariate", ylabel=unit)
    add_legend(ax, bars, list(problem.arms), title="arm")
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
    path = result.path
    if path is None:
        raise InputError("result has no path to plot; run identify with record=True")
    ax = axes_or_new(ax)
    covariates = result.problem.covariates
    lines = []
    for j in range(len(covariates)):
        progress = np.minimum(path.progress[:, j], _CEILING)
        color = _COVARIATE_COLORS[j % len(_COVARIATE_COLORS)]
        marker = MARKERS[j % len(MARKERS)]
        [line] = ax.plot(path.samples, progress, color=color, marker=marker, markevery=[-1])
        lines.append(line)
    ax.locator_params("x", nbins=4, integer=True)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.axhline(1, color="black", ls="--", lw=1)
    ax.set(xlabel="samples", ylabel="evidence / evidence needed", ylim=(0, _CEILING + 0.05))
    if len(covariates) <= MOST_NAMED:
        names = [labelled_answer(result, covariate) for covariate in covariates]
        add_legend(ax, lines, names)
    _flag_if_void(ax, result)
    return ax


def _flag_if_void(ax: "Axes", result: Result) -> None:
    if result.misfit:
        ax.set_title("the linear model does not fit")
    elif result.withheld:
        ax.set_title("the answer is withheld")
