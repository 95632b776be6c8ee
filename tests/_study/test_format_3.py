"""Studies that release 0.3 (b76e5f6) saved, against what that release itself made of them.

For each study, `expected.json` lists the tables `told` before it was saved, the `next` one, and the
release's result when `saved` and when `continued` with that table. None of these files may change.
"""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import DATA

FOLDER = DATA / "format_3"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
for step in (*EXPECTED["undecided"]["told"], EXPECTED["undecided"]["next"]):
    step["options"]["dayfirst"] = True  # the upgrade step
STUDIES = [name for name in EXPECTED if name != "checkpoint"]


def opened(name):
    return cbai.Study.load(FOLDER / f"{name}.json")


def tell(study, step, folder):
    """Tell some of a table's rows from a file of that name, as it stood at the time."""
    header, *lines = (FOLDER / step["file"]).read_text().splitlines(keepends=True)
    first, last = step["rows"]
    path = folder / step["file"]
    path.write_text("".join([header, *lines[first:last]]))
    try:
        return study.tell(path, **step["options"])
    except cbai.InputError as error:
        # The file has moved since the study was saved, so a few matching rows could be chance.
        if "pass cumulative=True to skip them" not in str(error):
            raise
        return study.tell(path, cumulative=True, **step["options"])


def assert_as_released(study, expected):
    result = study.result()
    for field in ("samples", "pending", "rounds", "spent", "best", "leaders", "guarantee"):
        assert getattr(result, field) == expected[field], field
    for field in ("table", "differences"):
        frame = pd.DataFrame(expected[field])
        found = getattr(result, field)[frame.columns]
        pd.testing.assert_frame_equal(found, frame, check_dtype=False, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_with_the_same_samples_answer_and_bounds(name):
    assert json.loads((FOLDER / f"{name}.json").read_text())["version"] == 3
    assert_as_released(opened(name), EXPECTED[name]["saved"])


@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.parametrize("saved_anew", [False, True])
def test_it_goes_on_and_counts_nothing_twice(name, saved_anew, tmp_path):
    case = EXPECTED[name]
    study = opened(name)
    if saved_anew:
        study.save(tmp_path / "study.json")
        study = cbai.Study.load(tmp_path / "study.json")
    assert tell(study, case["told"][-1], tmp_path) == 0
    assert_as_released(study, case["saved"])
    added = tell(study, case["next"], tmp_path)
    assert added == case["continued"]["samples"] - case["saved"]["samples"] > 0
    assert tell(study, case["next"], tmp_path) == 0
    assert_as_released(study, case["continued"])


@pytest.mark.parametrize("name", ["yearless", "hourly", "undecided", "summaries", "window"])
def test_old_periods_do_not_count_again_from_a_table_in_memory(name):
    step = EXPECTED[name]["told"][-1]
    table = pd.read_csv(FOLDER / step["file"])[slice(*step["rows"])]
    study = opened(name)
    try:
        assert study.tell(table, **step["options"]) == 0
    except cbai.InputError as error:
        assert "told" in str(error)
    assert_as_released(study, EXPECTED[name]["saved"])


def test_a_half_told_plan_still_owes_the_rest():
    owed = opened("half_told").ask()
    assert owed.to_numpy().tolist() == EXPECTED["half_told"]["owed"]


def test_revised_arms_stay_revised():
    problem = opened("revised").problem
    assert problem.arms == ("d", "c", "a", "b")
    assert problem.available == {"all": ("d", "a", "b")}


def test_a_checkpoint_resumes_and_draws_no_kept_sample_again(tmp_path):
    kept = pd.read_csv(FOLDER / "checkpoint.csv")
    rows = []

    def sample(arm, covariate, rng):
        rows.append({"arm": arm, "gain": rng.normal({"a": 0, "b": 1, "c": 0.2}[arm])})
        return {"gain": rows[-1]["gain"]}

    path = shutil.copy(FOLDER / "checkpoint.json", tmp_path)
    result = cbai.identify(opened("checkpoint").problem, sample, checkpoint=path)
    everything = pd.concat([kept, pd.DataFrame(rows)])
    assert result.best == {"all": "b"}
    assert result.samples == len(everything)
    assert np.diff(np.sort(everything.gain)).min() > 1e-10
    assert result.table.n.tolist() == everything.groupby("arm").size().tolist()
