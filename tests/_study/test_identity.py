import numpy as np
import pandas as pd
import pytest

import cbai
from cbai._study.logs import Digests, fingerprints
from tests.cases import KNOWN, RATES, assert_refused
from tests.drivers import assert_same_numbers, reopened, table_of, told
from tests.helpers import assert_rate_at_most


def visits(rng, n, rate=0.5, lift=0.0):
    """Outcomes of 0 and 1 at that rate, or amounts if it is None."""
    is_b = rng.random(n) < 0.5
    f = rng.random(n) if rate is None else 1 * (rng.random(n) < rate + lift * is_b)
    return pd.DataFrame({"arm": np.where(is_b, "b", "a"), "f": f})


@pytest.fixture(params=[0.01, 0.5, None], ids=["rare", "coin", "amounts"])
def log(request):
    return visits(np.random.default_rng(0), 3000, request.param)


def saved(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


def test_a_growing_frame_told_daily_rarely_certifies_a_tie_and_often_a_lead():
    rng = np.random.default_rng(0)

    def ever_certified(lift):
        log, study = visits(rng, 2000, 0.3, lift), cbai.Study(RATES, 0.2)
        assert sum(study.tell(log[:n], name="log") for n in range(250, 2001, 250)) == 2000
        return study.result().path.progress.max() > 1

    assert_rate_at_most(np.array([ever_certified(0) for _ in range(30)]), 0.2)
    assert np.mean([ever_certified(0.1) for _ in range(10)]) >= 0.5


def test_only_the_tail_of_a_log_is_added_as_a_round_of_its_own(log, tmp_path):
    study = cbai.Study(RATES)
    assert study.tell(saved(log[:1000], tmp_path / "log.csv")) == 1000
    assert study.tell(tmp_path / "log.csv") == 0
    study = reopened(study, tmp_path)
    assert study.tell(saved(log[:1003], tmp_path / "log.csv", sep=";", decimal=",")) == 3
    log[:1100].to_excel(tmp_path / "log.xlsx")
    assert study.tell(tmp_path / "log.xlsx", name="log.csv") == 97
    assert study.tell(log, name="log.csv") == 1900
    pieces = log[:1000], log[1000:1003], log[1003:1100], log[1100:]
    assert_same_numbers(study.result(), told(RATES, *pieces).result())
    assert study.result().rounds == 4


CHANGES = {
    "shuffled": lambda log: log[:1000].sample(frac=1, random_state=0),
    "grown and sorted": lambda log: log.sort_values("arm"),
    "grown at the top": lambda log: pd.concat([log[1000:], log[:1000]]),
    "rolling": lambda log: log[500:],
    "cut": lambda log: log[:999],
    "edited": lambda log: log.assign(f=log.f.mask(log.index == 7, 0.25)),
    "overwritten": lambda log: log[1000:2000],
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_known_name_must_begin_with_its_rows_and_no_name_shows_nothing(log, change):
    study = told(RATES, log[:1000], name="log")
    assert_refused(study, CHANGES[change](log), "does not begin with the 1,000 rows", name="log")
    assert_refused(study, CHANGES[change](log), "period=, unit= or name=")


def test_an_exact_copy_adds_nothing_under_any_name(log):
    study = told(RATES, log[:1000], log, name="log")
    for copy in (log, log[:1000], log[1000:]):
        assert study.tell(copy) == study.tell(copy, name="copy") == 0


def test_an_earlier_table_at_either_end_of_a_new_one_is_refused(log):
    study = told(RATES, log[:1000], name="monday")
    assert_refused(study, log, "pass name='monday'", name="tuesday")
    assert_refused(study, CHANGES["grown at the top"](log), "Leave them out", name="tuesday")
    study.tell(log[1000:2000], name="tuesday")
    assert_refused(study, log, "as tuesday", name="monday")
    assert study.tell(log[2000:], name="wednesday") == 1000


@pytest.mark.parametrize("rate", [0.03, 0.5, None])
def test_a_log_is_known_by_its_ends_under_a_new_name_or_period(rate, tmp_path):
    log = visits(np.random.default_rng(0), 3000, rate)
    study = reopened(told(RATES, log[:2000], name="monday"), tmp_path)
    for again in (log.sort_values("arm", kind="stable"), log.drop(1000), log[:1500], log[500:2000]):
        assert_refused(study, again, "begins or ends with rows .* as monday", name="tuesday")
    stamped = told(RATES, log[:2000].assign(day=1), period="day")
    assert_refused(stamped, log.assign(day=2), "would count twice", period="day")
    assert stamped.tell(log[2000:].assign(day=2), period="day") == 1000


@pytest.mark.parametrize("rate", [0.3, None])
def test_a_sorted_or_rounded_copy_under_a_new_name_is_refused(rate):
    log = visits(np.random.default_rng(0), 999, rate)
    study = told(RATES, log, name="log")
    assert_refused(study, log.sort_values("f"), "sorted or rounded copy", name="copy")
    assert_refused(study, log.round(2).sample(frac=1, random_state=0), "rounded copy", name="copy")
    days = log.assign(day=log.index // 500)
    assert_refused(study, days.sort_values("f"), "sorted or rounded copy", period="day")
    assert_refused(told(RATES, days, period="day"), log.sort_values("f"), "sorted", name="copy")


@pytest.mark.parametrize(("n", "rate"), [(2, 0.5), (10, 0.1), (50, 0.5), (500, 0.001)])
def test_batches_that_agree_by_chance_all_count(n, rate):
    rng = np.random.default_rng(0)
    batches = [table_of(a=rng.random(n) < rate, b=rng.random(n) < rate) for _ in range(60)]
    assert told(RATES, *batches).result().samples == 60 * 2 * n


def test_a_batch_with_the_same_few_events_in_the_same_counts_is_new():
    """Among 20 days of 500 visitors, one study in a hundred has two such days."""
    day = visits(np.random.default_rng(0), 500, 0.1)
    others = [visits(np.random.default_rng(seed), 500, 0.1) for seed in (1, 2)]
    alike = day.sample(frac=1, random_state=0)
    assert told(RATES, day, *others, alike).result().samples == 2000


def test_a_pattern_is_not_taken_for_a_copy():
    pattern = table_of(a=[0, 1, 0, 0] * 100, b=[1, 1, 0] * 100)
    assert told(RATES, pattern, pattern).result().samples == 1400
    assert (
        told(RATES, pattern.assign(day=1), pattern.assign(day=2), period="day").result().rounds == 2
    )


def test_a_first_table_may_get_its_name_later(log):
    study = told(RATES, log[:1000])
    assert_refused(study, log, "name=")
    assert study.tell(log, name="log") == 2000
    zeros = log.assign(f=0)
    assert_refused(told(RATES, zeros[:1000]), zeros, "from the first table on", name="log")


def test_a_table_without_a_name_brings_what_is_owed_or_first_samples():
    study = told(KNOWN.replace(covariates=["x", "y"]), table_of(a=[1], b=[2]).assign(covariate="x"))
    assert study.tell(table_of(a=[1, 3], b=[2]).assign(covariate="y")) == 3
    covariate, arm, n = study.ask(40).iloc[0]
    owed = [{"covariate": covariate, "arm": arm, "f": 0.5}] * n
    assert_refused(study, owed + owed[:1], f"{n + 1} samples .* is owed {n},")
    assert study.tell(owed) == n
    assert_refused(study, owed[:1], "is owed 0,")


def test_a_summary_told_twice_counts_once():
    summary = pd.DataFrame({"arm": ["a", "b"], "n": 1000, "f": [0.1, 0.12]})
    study = told(RATES, summary, count="n")
    assert_refused(study, summary, "name=", count="n")
    assert_refused(study, summary, "cumulative=False", count="n", name="again")
    assert study.tell(summary, count="n", name="new", cumulative=False) == 2000
    assert study.tell(summary, count="n", name="new") == 0


def test_a_planned_summary_may_repeat_a_rate_but_no_other_mean():
    study = cbai.Study(KNOWN)
    for mean in (0.5, 0.5, 0.1234):
        assert study.tell(study.ask(20).assign(f=mean), count="n") == 20
    assert_refused(study, study.ask(20).assign(f=0.1234), "cumulative=False", count="n")


@pytest.mark.parametrize("options", [{"period": "day"}, {"unit": "user"}])
def test_a_table_is_known_when_it_is_read_another_way(log, options):
    labelled = log.assign(day=log.index // 500, user=log.index)
    for name, cause in [("log", "Tell it as before"), ("other", "would count twice")]:
        assert_refused(told(RATES, log[:1000], name="log"), labelled, cause, name=name, **options)
        assert_refused(told(RATES, labelled[:1000], name="log", **options), log, cause, name=name)


def test_units_keep_their_keys(log):
    users = log.assign(user=log.index)
    study = told(RATES, users[:1000], unit="user", name="log")
    assert study.tell(users[:1000], unit="user") == 0
    assert_refused(study, users[::-1], "was told before", unit="user")
    others = users.assign(user=-1 - users.user)
    assert_refused(study, others, "does not begin", unit="user", name="log")
    assert study.tell(others[:1000], unit="user") == 1000
    assert study.tell(users, unit="user", name="log") == 2000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cumulative": True}, "name="),
        ({"cumulative": False}, "name="),
        ({"cumulative": True, "count": "n"}, "can only be False"),
        ({"name": 3}, "name must be a text"),
        ({"replace": True}, "needs period="),
        ({"replace": True, "period": "day", "unit": "user"}, "cannot go with unit="),
        ({"replace": "yes"}, "replace: 'yes' is unknown"),
    ],
)
def test_a_bad_argument_is_named(options, cause):
    assert_refused(cbai.Study(KNOWN), table_of(a=[1], b=[2]), cause, **options)


def test_fingerprints_and_digests_are_those_that_saved_studies_hold():
    released = [1406222577293328717, 7450391097938189289]
    marks = fingerprints(np.array([0, 7]), np.array([[1.5, 0.0], [-0.0, 1e9]]))
    assert marks.tolist() == released
    base = 0x9E3779B97F4A7C15
    expected = (released[0] * base + released[1] * base**2) % 2**64
    assert Digests(marks).of(0, 2) == Digests(np.tile(marks, 3)).of(2, 4) == expected
    assert len(set(fingerprints(np.zeros(2, int), np.array([[np.nan], [-np.nan]])))) == 1
