"""Constrained best-arm identification with covariate selection."""

from cbai._bounds.bound import Bound, lower_bound, surrogate_bound
from cbai._bounds.dual import chi, claims, dual_objective, dual_step, dual_weights, gamma
from cbai._checks import InputError
from cbai._model.examples import example
from cbai._model.instance import Instance
from cbai._model.problem import Problem
from cbai._pictures.plots import plot_allocation, plot_progress, plot_tradeoff
from cbai._pictures.slider import slider
from cbai._results.close_calls import CloseCall
from cbai._results.path import Path
from cbai._results.result import Result
from cbai._running.identify import identify
from cbai._running.sampler import SamplerError
from cbai._running.simulate import pci_curve, simulate
from cbai._study.study import Study

__version__ = "0.1.0"

__all__ = [
    "Bound",
    "CloseCall",
    "InputError",
    "Instance",
    "Path",
    "Problem",
    "Result",
    "SamplerError",
    "Study",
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
