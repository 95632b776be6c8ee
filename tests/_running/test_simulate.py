import os
from types import SimpleNamespace

import loky
import numpy as np
import pytest

import cbai
from cbai._running import replication
from cbai._running import simulate as simulate_module
from tests.cases import run_python
from tests.helpers import gaussian

INTERRUPTED = """
import os, signal, sys, loky, cbai

class Noise:
    "Logs how many values it gives, in whichever process, and presses Ctrl-C once."

    def __init__(self, log):
        self.log, self.main = log, os.getpid()

    def mean(self):
        return 0

    def std(self):
        return 1

    def rvs(self, size, random_state):
        values = random_state.standard_normal(size)
        with open(self.log, "ab") as log:
            log.write(b"." * (values.size // 100))
        if os.path.getsize(self.log) > 1_000_000:
            raise RuntimeError("the work went on")
        if os.path.getsize(self.log) > 100_000 and os.getpid() != self.main:
            try:
                os.mkdir(self.log + ".pressed")
                os.kill(self.main, signal.SIGINT)
            except FileExistsError:
                pass
        return values

signal.signal(signal.SIGINT, signal.default_int_handler)
loky.cpu_count = lambda: 2
sys.modules[cbai.simulate.__module__]._WORTH_PROCESSES = 0
mine = loky.get_reusable_executor(1)
tie = cbai.Instance(cbai.Problem([0, 1], maximize="f", sigma=1), {"f": 0})
options = {"noise": Noise(sys.argv[1]), "max_samples": 30_000, "record": True}
try:
    cbai.simulate(tie, "rounds", 1e-9, 100_000, rng=0, **options)
except KeyboardInterrupt:
    print("interrupted")
print(mine.submit(abs, -7).result())
"""


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory):
    """What a script prints, and the samples that it draws, if interrupted after 10 million."""
    log = tmp_path_factory.mktemp("interrupted") / "log"
    return run_python(INTERRUPTED, log), 100 * log.stat().st_size


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_stops_the_work_of_simulate(interrupted):
    process, samples = interrupted
    assert process.stdout.startswith("interrupted"), process.stderr
    assert "Error" not in process.stderr
    assert samples < 100_000_000  # of 3 billion


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_the_users_own_loky_pool_is_left_alone(interrupted):
    process, _ = interrupted
    assert process.stdout.split() == ["interrupted", "7"], process.stderr


@pytest.mark.filterwarnings("ignore:pci is 0")
@pytest.mark.parametrize("method", ["rounds", "dsr"])
def test_no_data_never_scores_as_right_by_position(method):
    first = gaussian([3, 0, 0, 0])
    curve = cbai.pci_curve(first, [1, 200], method, 60, rng=0)
    assert curve.pci[0] <= 0.5 and curve.pci[1] >= 0.95
    assert cbai.simulate(first, method, 0.1, 60, rng=0, max_samples=1).correct.mean() <= 0.5


def test_the_default_worker_processes_run_and_give_the_same_result(monkeypatch, tmp_path):
    def note_the_process(size, random_state):
        (tmp_path / str(os.getpid())).touch()
        return random_state.standard_normal(size)

    noise = SimpleNamespace(mean=lambda: 0, std=lambda: 1, rvs=note_the_process)
    options = {"replications": 4, "rng": 0, "noise": noise}
    monkeypatch.setattr(loky, "cpu_count", lambda: 2)
    monkeypatch.setattr(replication, "_MOST_RUNS", 1)
    monkeypatch.setattr(simulate_module, "_WORTH_PROCESSES", np.inf)
    here = cbai.simulate(cbai.example("two_by_four"), "rounds", **options)
    assert len(list(tmp_path.iterdir())) == 1
    monkeypatch.setattr(simulate_module, "_WORTH_PROCESSES", 0)
    assert cbai.simulate(cbai.example("two_by_four"), "rounds", **options).equals(here)
    assert len(list(tmp_path.iterdir())) > 1


def test_a_budget_below_the_first_round_is_explained():
    clear = gaussian([3, 0, 0, 0])
    first = cbai.Study(clear.problem).ask().n.sum()
    with pytest.warns(UserWarning, match=f"{first - 1} or less.*round.* {first} samp") as caught:
        curve = cbai.pci_curve(clear, [first - 1, first], "rounds", 10, rng=0)
    assert curve.pci.tolist() == [0, 1] and caught[0].filename == __file__
    cbai.pci_curve(clear, [first], "rounds", 10, rng=0)
    with pytest.warns(UserWarning, match="first round"):
        cbai.pci_curve(clear, [1], "rounds", 10, rng=0)


def test_a_curve_of_rounds_needs_no_round_where_there_is_no_choice():
    assert cbai.pci_curve(gaussian([1]), [10], "rounds", 2, rng=0).pci.tolist() == [1]
