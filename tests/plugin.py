"""Settings for the whole test run, the docstring examples and the notebooks included."""

import os

import numpy as np
import pytest

import cbai

os.environ["CBAI_QUIET"] = "1"
os.environ.pop("CBAI_STATIC_SLIDERS", None)
os.environ.pop("MPLBACKEND", None)  # Any backend but a kernel's own drops a notebook's figures.

_COMPILE_EVERY_RULE = ("test_baselines.py", "test_on_larger_design.py")


def pytest_configure(config):
    """Where tests run side by side, each keeps to one core: more would only contend."""
    if config.getoption("numprocesses"):
        os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # for the processes that `simulate` starts
        os.environ["OMP_NUM_THREADS"] = "1"  # for linear algebra


def pytest_collection_modifyitems(items):
    """The tests that compile every rule go first, and the rest then find them in Numba's cache.

    Each process that compiles a rule must compile all the steps that the rules share, too.
    """
    items.sort(key=lambda item: item.path.name not in _COMPILE_EVERY_RULE)


@pytest.fixture(autouse=True)
def _surroundings(request, doctest_namespace, monkeypatch):
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(cbai=cbai, np=np)
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
    yield
    plt.close("all")
