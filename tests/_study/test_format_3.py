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
from tests.cases import DATA, assert_refused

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
    return study.tell(path, **step["options"])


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
    if name == "revised":  # That release pooled this small tail with the last.
        assert study.result().rounds == 3
        assert (
            study.result().table.n.tolist() == pd.DataFrame(case["continued"]["table"]).n.tolist()
        )
    else:
        assert_as_released(study, case["continued"])


@pytest.mark.parametrize("name", ["yearless", "hourly", "undecided", "summaries", "window"])
def test_old_periods_do_not_count_again_from_a_table_in_memory(name):
    step = EXPECTED[name]["told"][-1]
    table = pd.read_csv(FOLDER / step["file"])[slice(*step["rows"])]
    study = opened(name)
    assert study.tell(table, **step["options"]) == 0
    assert_as_released(study, EXPECTED[name]["saved"])


@pytest.mark.parametrize(
    ("name", "again", "options", "cause"),
    [
        ("yearless", "2025-12-31", {}, "days without a year"),
        ("yearless", "31.12.", {}, "told before"),
        ("hourly", "2026-03-01", {}, "periods are times"),
        ("hourly", "2026-03-02", {}, "periods are times"),
        ("hourly", "2026-03-01 23:00Z", {}, "with a zone"),
        ("hourly", "2 March 2026 12:00 AM", {}, "told before"),
        ("undecided", "2026-06-02", {}, "dayfirst="),
        ("undecided", "02/06/2026", {}, "dayfirst="),
        ("undecided", "2026-06-02", {"dayfirst": True}, "told before"),
        ("undecided", "2026-02-06", {"dayfirst": False}, "told before"),
    ],
)
def test_an_old_period_does_not_come_in_under_a_new_name(name, again, options, cause):
    rows = {"when": [again] * 2, "arm": ["a", "b"], "gain": [0.5, 1.5]}
    assert_refused(opened(name), rows, cause, period="when", **options)


def test_an_old_log_goes_on_as_a_frame_and_is_known_under_another_name():
    study, log = opened("growing"), pd.read_csv(FOLDER / "growing.csv")
    assert study.tell(log[:60], name="first.csv") == study.tell(log[60:120], name="then.csv") == 0
    assert_refused(study, log, "pass name='growing.csv'", name="export.csv")
    assert_refused(study, log[1:], "does not begin with the 120 rows", name="growing.csv")
    assert study.tell(log, name="growing.csv") == 40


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
