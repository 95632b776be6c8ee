"""Studies that releases 0.1 and 0.2 saved.

The files `data/v1_*.json` and `data/v2_*.json` were written by them, and must never change.
"""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cbai

DATA = Path(__file__).parent / "data"

PROBLEM = cbai.Problem(["a", "b", "c"], ["x", "y"], maximize="f", constraints=["g <= 0"], sigma=1)
MEANS = {"f": [[1, 0, 2], [0, 1, 0]], "g": [[-1, -1, 1], [1, 1, 1]]}
INSTANCE = cbai.Instance(PROBLEM, MEANS)
BEST = {"x": "a", "y": None}


def finish(study, draw, rng):
    """Tell what is asked for, until nothing is. `draw` gives the columns of n samples."""
    for _ in range(200):
        if not len(plan := study.ask()):
            break
        for covariate, arm, n in plan.itertuples(index=False):
            study.tell(
                {"covariate": [covariate] * n, "arm": [arm] * n, **draw(arm, covariate, n, rng)}
            )
    return study.result()


SHOP_RATES, SHOP_LOADS = {"A": 0.2, "B": 0.5, "C": 0.8}, {"A": 2, "B": 2, "C": 4}
WEEKS = [DATA / f"v1_week{week}.csv" for week in (1, 2, 3)]


def draw_visits(arm, covariate, n, rng):
    return {"converted": rng.random(n) < SHOP_RATES[arm], "load": rng.normal(SHOP_LOADS[arm], 1, n)}


def by_pair(frame):
    return frame.set_index(["covariate", "arm"]).sort_index()


@pytest.fixture(params=["as released", "saved again"])
def opened(request, tmp_path):
    def load(name):
        path = shutil.copy(DATA / name, tmp_path)
        if request.param == "saved again":
            cbai.Study.load(path).save(path)
        return cbai.Study.load(path)

    return load


def test_a_saved_study_of_told_files_opens_whole(opened):
    """A pilot, a whole round of 60 rows and 40 rows of another, each from a file."""
    study = opened("v1_tabular.json")
    assert study.problem == cbai.Problem(
        ["A", "B", "C"], ["US", "IN"], maximize="converted", constraints=["load <= 3"]
    )
    result, weeks = study.result(), [pd.read_csv(path) for path in WEEKS]
    assert (study.delta, result.samples, result.pending, result.rounds) == (0.02, 160, 40, 2)
    table = by_pair(result.table)
    assert table.n.tolist() == pd.concat(weeks).groupby(["covariate", "arm"]).size().tolist()
    means = pd.concat(weeks[:2]).groupby(["covariate", "arm"]).mean()
    assert table[list(means)].to_numpy() == pytest.approx(means.to_numpy())
    assert study.ask().n.tolist() == [5, 3, 2, 1, 6, 3]
    assert [study.tell(path) for path in WEEKS] == [0, 0, 0]


def test_a_saved_study_of_told_files_goes_on(opened, tmp_path):
    study, rng = opened("v1_tabular.json"), np.random.default_rng(0)
    more = pd.DataFrame({"covariate": "US", "arm": "A", **draw_visits("A", "US", 2, rng)})
    export = pd.concat([*map(pd.read_csv, WEEKS), more.astype({"converted": int})])
    export.to_csv(tmp_path / "export.csv", index=False)
    with pytest.raises(cbai.InputError, match="v1_week1.csv, and they would count twice"):
        study.tell(tmp_path / "export.csv")
    assert study.tell(export[120:], name=WEEKS[2].name) == 2
    assert finish(study, draw_visits, rng).best == {"US": "B", "IN": "B"}


def test_a_saved_certified_study_stays_certified(opened):
    study = opened("v1_certified.json")
    result = study.result()
    assert study.problem == PROBLEM.replace(sigma={"f": 1}) and study.ask().empty
    assert (result.best, result.guarantee, result.rounds) == (BEST, "approximate", 10)
    assert result.table.n.tolist() == [48, 32, 57, 37, 44, 39]
    assert result.table.g[:3].tolist() == pytest.approx([-1.172333, -1.064153, 0.88695], abs=1e-6)
    assert (result.table.f_high[0], result.table.g_high[0]) == pytest.approx(
        (1.805579, -0.092472), abs=1e-6
    )
    assert result.path.samples[-1] == 257 and study.ask(12).n.sum() == 12


def test_a_saved_checkpoint_resumes_in_mid_round(tmp_path):
    """`v1_checkpoint_draws.csv` holds the 72 samples that the interrupted run had kept."""
    kept, problem = pd.read_csv(DATA / "v1_checkpoint_draws.csv"), PROBLEM.replace(sigma={"f": 1})
    study = cbai.Study.load(DATA / "v1_checkpoint.json")
    assert study.result().samples == len(kept) == 72
    assert study.ask().to_numpy().tolist()[-3:] == [["y", arm, 8] for arm in "abc"]

    def resume(rng):
        path, rows = shutil.copy(DATA / "v1_checkpoint.json", tmp_path / f"{rng}.json"), []

        def sample(arm, covariate, rng):
            rows.append({"covariate": covariate, "arm": arm} | INSTANCE.sample(arm, covariate, rng))
            return rows[-1]

        result = cbai.identify(problem, sample, rng=rng, checkpoint=path)
        return result, pd.concat([kept, pd.DataFrame(rows)], ignore_index=True)

    (result, rows), (_, with_another_seed) = resume(2), resume(3)
    assert result.best == BEST and result.samples == len(rows)
    assert rows.equals(with_another_seed)  # The seed in the file is the one that counts.
    assert np.diff(np.sort(rows.f)).min() > 1e-10  # No kept sample is drawn again.
    means = rows.groupby(["covariate", "arm"]).mean()
    assert by_pair(result.table)[["f", "g"]].to_numpy() == pytest.approx(means.to_numpy())


def test_a_saved_study_with_uncentred_features_opens_and_can_be_centred(opened):
    def draw(arm, covariate, n, rng):
        return {"f": rng.normal(-0.08 * (arm - 3.6) ** 2, 1, n)}

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        study = opened("v1_uncentred.json")
        assert study.result().table.n.tolist() == [79, 19, 17, 16, 16, 87]
        centred = np.vander(np.arange(6) - 2.5, 3)[None]
        revised = study.revise(study.problem.replace(features=centred, tolerance={"f": 0.05}))
    assert revised.result().samples == 234
    assert finish(revised, draw, np.random.default_rng(0)).best["all"] in (3, 4)


def test_a_saved_study_of_users_and_days_opens_whole(opened):
    """Every user is remembered in every country, and so is the file."""
    study, log = opened("v2_visits.json"), pd.read_csv(DATA / "v2_visits.csv")
    options = {"covariate": "country", "period": "day", "unit": "user"}
    result = study.result()
    assert (result.samples, result.rounds, result.budget) == (120, 2, 500)
    assert result.table.n.tolist() == [19, 17, 20, 20, 16, 28]
    assert study.tell(DATA / "v2_visits.csv", **options) == 0
    for _, own in log.groupby("country"):
        with pytest.raises(cbai.InputError, match="told before"):
            study.tell(own[:1].assign(day="2026-03-04"), **options)
    assert study.tell(log[:1].assign(user=1, day="2026-03-04"), **options) == 1


def test_a_checkpoint_keeps_its_budget_until_another_is_given(tmp_path):
    path = shutil.copy(DATA / "v2_checkpoint.json", tmp_path)
    tie = cbai.Instance(cbai.Problem(["a", "b"], maximize="f", sigma=1), {"f": [0, 0]})
    assert cbai.Study.load(path).result().samples == 21
    for budget, samples in [(None, 50), (80, 80), (None, 80), (np.inf, 99)]:
        options = {"checkpoint": path, "budget": budget, "max_samples": 99}
        assert cbai.identify(tie.problem, tie.sample, **options).samples == samples
