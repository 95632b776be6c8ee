import itertools
import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import tqdm.std
from distributed import Client, LocalCluster

import cbai
from tests.cases import ESTIMATED_INSTANCE, ESTIMATED_PROBLEM, INSTANCE, PROBLEM, run_python
from tests.helpers import assert_same_result, gaussian


@pytest.fixture(scope="module")
def dask():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client.get_executor()


@pytest.fixture(params=["threads", "processes", "dask"])
def executor(request):
    if request.param == "dask":
        yield request.getfixturevalue("dask")
    elif request.param == "threads":
        with ThreadPoolExecutor(3) as pool:
            yield pool
    else:
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield pool


def test_a_notebook_without_ipywidgets_gets_no_warning():
    script = """
import sys, types, warnings, tqdm
shell = types.SimpleNamespace(config={"IPKernelApp": {}})
sys.modules.update(IPython=types.SimpleNamespace(get_ipython=lambda: shell), ipywidgets=None)
warnings.simplefilter("error", tqdm.TqdmWarning)
import cbai
problem = cbai.Problem([0, 9], maximize="f", sigma=1)
print(cbai.identify(problem, lambda arm, _, rng: {"f": rng.normal(arm)}, progress=True).best)
"""
    process = run_python(script)
    assert process.stdout.strip().endswith("{'all': 9}"), process.stderr


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.parametrize("run", ["identify", "simulate"])
def test_a_long_run_draws_a_bar_unasked_only_on_a_terminal(run, terminal, monkeypatch, capsys):
    clock = itertools.count(0, 10)
    monkeypatch.setattr(tqdm.std, "time", lambda: next(clock))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.delenv("CBAI_QUIET")
    if run == "identify":
        cbai.identify(PROBLEM, INSTANCE.sample, rng=np.random.default_rng(0))
    else:
        cbai.simulate(INSTANCE, "rounds", replications=3, rng=0)
    assert ("\r" in capsys.readouterr().err) == terminal


def test_the_bar_counts_down_the_arms_still_open(monkeypatch, capsys):
    clock = itertools.count(0, 10)
    monkeypatch.setattr(tqdm.std, "time", lambda: next(clock))
    problem = cbai.Problem([0, 4, 4.5, 5], ["x", "y"], maximize="f", sigma=1)
    cbai.identify(problem, lambda arm, _, rng: {"f": rng.normal(arm)}, rng=0, progress=True)
    shown = [int(n) for n in re.findall(r"(\d+) of 8 arms still open", capsys.readouterr().err)]
    assert shown[0] == 8 and 2 <= shown[-1] <= 4 and len(set(shown)) >= 3


def test_a_progress_bar_on_request(capsys):
    cbai.simulate(ESTIMATED_INSTANCE, "rounds", replications=2, progress=True)
    assert "2/2" in capsys.readouterr().err


def test_one_seed_gives_one_result_on_every_executor(executor, whole):
    assert_same_result(
        cbai.identify(ESTIMATED_PROBLEM, ESTIMATED_INSTANCE.sample, rng=0, executor=executor), whole
    )
    easy = gaussian([2, 0])
    one_by_one = [
        cbai.identify(easy.problem, easy.sample, rng=0, method="dsr", executor=where)
        for where in (None, executor)
    ]
    assert_same_result(*one_by_one)
    for method in ("dsr", "rounds"):
        options = {"instance": cbai.example("two_by_four"), "method": method, "replications": 12}
        here = cbai.simulate(**options, rng=0)
        assert cbai.simulate(**options, rng=0, executor=executor).equals(here)


def test_a_dask_worker_killed_in_mid_round_with_a_notebooks_sampler(dask, whole, tmp_path):
    # As in a notebook, the sampler lives in __main__, where no worker can import it from.
    notebook = {
        "__name__": "__main__",
        "os": os,
        "instance": ESTIMATED_INSTANCE,
        "mark": tmp_path / "killed",
    }
    source = """
def sample(arm, covariate, rng):
    if (arm, covariate) == (1, 1) and not mark.exists():
        mark.touch()
        os._exit(1)
    return instance.sample(arm, covariate, rng)
"""
    exec(source, notebook)
    assert_same_result(
        cbai.identify(ESTIMATED_PROBLEM, notebook["sample"], rng=0, executor=dask), whole
    )
    assert notebook["mark"].exists()
