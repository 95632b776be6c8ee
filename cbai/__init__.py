"""Constrained best-arm identification with covariate selection."""

from cbai._bounds.dual import dual_objective, dual_weights
from cbai._bounds.lower_bound import Bound, claims, gamma, lower_bound
from cbai._bounds.surrogate import chi, surrogate_bound
from cbai._checks import InputError
from cbai._instances.examples import example
from cbai._instances.instance import Instance
from cbai._model.problem import Problem
from cbai._results.close_calls import CloseCall
from cbai._results.path import Path
from cbai._results.plots import plot_allocation, plot_progress
from cbai._results.result import Result
from cbai._results.tradeoff import plot_tradeoff
from cbai._rules.dsr import DSR
from cbai._rules.dual_step import dual_step
from cbai._rules.view import View
from cbai._running.identify import identify
from cbai._running.sampler import SamplerError
from cbai._running.simulate import pci_curve, simulate
from cbai._slider import slider
from cbai._study.analyze import analyze
from cbai._study.study import Study

__version__ = "0.4.0"

__all__ = [
    "DSR",
    "Bound",
    "CloseCall",
    "InputError",
    "Instance",
    "Path",
    "Problem",
    "Result",
    "SamplerError",
    "Study",
    "View",
    "analyze",
    "chi",
    "claims",
    "dual_objective",
    "dual_step",
    "dual_weights",
    "example",
    "gamma",
    "identify",
    "lower_bound",
    "pci_curve",
    "plot_allocation",
    "plot_progress",
    "plot_tradeoff",
    "simulate",
    "slider",
    "surrogate_bound",
]
