"""Settings for the whole test run, the docstring examples and the notebooks included."""

import gc
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

import cbai

os.environ["CBAI_QUIET"] = "1"
os.environ.pop("CBAI_STATIC_SLIDERS", None)
os.environ.pop("MPLBACKEND", None)  # Any backend but a kernel's own drops a notebook's figures.

# nbval's imports would spend two seconds on this checker of URLs, which is optional and unused.
sys.modules.setdefault("rfc3987_syntax", None)

_COMPILE_EVERY_RULE = ("test_baselines.py", "test_on_larger_design.py")


def pytest_configure(config):
    """Where tests run side by side, each keeps to one core: more would only contend."""
    if config.getoption("numprocesses", default=0):
        os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # for the processes that `simulate` starts
        os.environ["OMP_NUM_THREADS"] = "1"  # for linear algebra
        # Otherwise glibc hands large arrays' memory back at once, and then has to ask again.
        os.environ["MALLOC_MMAP_THRESHOLD_"] = str(2**25)
        os.environ["MALLOC_TRIM_THRESHOLD_"] = str(2**28)


def pytest_collection_modifyitems(items):
    """The tests that compile every rule go first, and the rest then find them in Numba's cache.

    Each process that compiles a rule must compile all the steps that the rules share, too.
    """
    items.sort(key=lambda item: item.path.name not in _COMPILE_EVERY_RULE)


def pytest_collection_finish(session):
    gc.freeze()  # The collector need not go through the imported libraries again and again.
    if any(item.path.suffix == ".ipynb" for item in session.items):
        _skip_drawing_in_notebooks(session.config)


def _skip_drawing_in_notebooks(config):
    """Figures are still made. Only text is compared, and the book's build renders them all."""
    folder = TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    profile = Path(folder.name, "profile_default")
    profile.mkdir()
    (profile / "ipython_kernel_config.py").write_text("c.InlineBackend.figure_formats = set()")
    os.environ["IPYTHONDIR"] = folder.name


@pytest.fixture(autouse=True)
def _surroundings(request, doctest_namespace, monkeypatch):
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(cbai=cbai, np=np)
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
    yield
    plt.close("all")
