import numpy as np
import pandas as pd
import pytest

import cbai
from cbai._study.duplicates import fingerprints
from cbai._study.overlap import stretches
from tests.cases import KNOWN, RATES, assert_refused, ones, strictly
from tests.drivers import has_note, reopened, table_of, told


@pytest.fixture(params=[0.05, 0.5, None], ids=["rare", "coin", "amounts"])
def log(request):
    rng, user = np.random.default_rng(0), np.arange(4000)
    f = rng.random(4000) if request.param is None else 1 * (rng.random(4000) < request.param)
    arm = rng.choice(["a", "b"], 4000)
    return pd.DataFrame({"user": user, "day": user // 500, "arm": arm, "f": f})


def saved(table, folder, name):
    table.to_csv(folder / name, index=False)
    return folder / name


@strictly
@pytest.mark.parametrize("options", [{}, {"period": "day"}, {"unit": "user"}])
def test_a_growing_frame_that_is_called_cumulative_counts_once(log, options, tmp_path):
    study = cbai.Study(RATES)
    for size in (200, 700, 700, 2000):
        study.tell(log[:size], cumulative=True, **options)
        study = reopened(study, tmp_path) if size == 200 else study
    assert study.result().samples == 2000


def test_a_frame_called_cumulative_too_late_is_refused_or_warned_of(log):
    assert_refused(told(RATES, log[:1000]), log, "cbai.analyze", cumulative=True)
    with pytest.warns(UserWarning, match="added whole.*cbai.analyze"):
        told(RATES, log[:20]).tell(log, cumulative=True)


def test_a_period_told_again_with_late_rows_is_refused_or_warned_of(log):
    day = log.assign(day=1)
    study = told(RATES, day[:1997], period="day")
    assert_refused(study, day[:2000], "cbai.analyze", period="day")
    with pytest.warns(UserWarning, match="2,000 late rows.*cbai.analyze"):
        study.tell(day[:2000].sample(frac=1, random_state=0), period="day")
    assert has_note(study.result(), "WARNING: 2,000 late rows")


def test_late_rows_with_the_same_moments_are_read_only_if_they_can_be_chance():
    flips = table_of(a=ones(2, 20), b=ones(3, 20)).assign(day=1)
    with pytest.warns(UserWarning, match="late rows"):
        assert told(RATES, flips, flips, period="day").result().samples == 80
    amounts = flips.assign(f=np.random.default_rng(0).random(40))
    assert_refused(told(RATES, amounts, period="day"), amounts[::-1], "told before", period="day")


@pytest.mark.parametrize("options", [{}, {"period": "day"}])
def test_files_that_overlap_a_little_are_refused(log, options, tmp_path):
    study = reopened(told(RATES, saved(log[:1500], tmp_path, "one.csv"), **options), tmp_path)
    assert_refused(study, saved(log[1000:], tmp_path, "two.csv"), "cbai.analyze", **options)
    assert study.tell(saved(log[1500:], tmp_path, "two.csv"), **options) == 2500


def test_frames_that_overlap_are_warned_of_and_end_the_proof(log):
    with pytest.warns(UserWarning, match="count twice.*cbai.analyze"):
        result = told(RATES, log[:3500], log[500:]).result()
    assert result.guarantee == "approximate"
    assert told(RATES, log, log, cumulative=False).result().guarantee == "exact"


@pytest.mark.parametrize("options", [{"period": "day"}, {"unit": "user"}])
def test_a_file_is_recognised_when_it_is_read_another_way(log, options, tmp_path):
    short, long = saved(log[:1000], tmp_path, "one.csv"), saved(log, tmp_path, "two.csv")
    assert_refused(told(RATES, short), long, "cbai.analyze", **options)
    assert_refused(told(RATES, short, **options), long, "cbai.analyze")


@pytest.mark.parametrize("rate", [0.01, 0.06, 0.5])
def test_stretches_of_independent_flips_never_agree(rate):
    rng, pairs = np.random.default_rng(0), np.zeros(500_000, int)
    flips = 1.0 * (rng.random((2, len(pairs), 1)) < rate)
    one, other = (stretches(pairs, fingerprints(pairs, own))[0] for own in flips)
    assert len(one) > 9000 and not len(np.intersect1d(one, other))


@strictly
def test_a_pattern_told_twice_is_not_taken_for_a_repeat():
    pattern = table_of(a=[0, 1, 0, 0] * 100, b=[1, 1, 0] * 100)
    assert told(RATES, pattern, pattern).result().guarantee == "exact"


@pytest.mark.parametrize("options", [{}, {"period": "day"}])
def test_rows_skipped_for_a_withdrawn_arm_count_once_it_is_back(options, tmp_path):
    three, rng = KNOWN.replace(arms=list("abc")), np.random.default_rng(0)
    rows = pd.DataFrame({"arm": list("abc") * 40, "f": rng.integers(2, size=120), "day": 1})
    study, path = cbai.Study(three), saved(rows, tmp_path, "log.csv")
    study.withdraw("c")
    with pytest.warns(UserWarning, match="skipped 40"):
        assert study.tell(path, skip_unknown=True, **options) == 80
    study = reopened(study, tmp_path).revise(three)
    assert (study.tell(path, **options), study.tell(path, **options)) == (40, 0)
    assert study.result().table.f.tolist() == pytest.approx(rows.groupby("arm").f.mean().tolist())


def test_a_reordered_file_is_recognised_when_it_gains_a_period(tmp_path):
    rows = table_of(a=np.random.default_rng(0).random(200), b=np.linspace(0, 1, 200)).assign(day=1)
    study = told(RATES, saved(rows[100:300], tmp_path, "log.csv"))
    assert_refused(study, saved(rows[::-1], tmp_path, "log.csv"), "200 rows.*period=", period="day")


@pytest.mark.parametrize(("rate", "size", "shared"), [(0.02, 5000, 700), (None, 90_000, 50)])
def test_a_short_overlap_at_the_end_of_a_long_table_is_seen(rate, size, shared):
    rng = np.random.default_rng(0)
    f = rng.random(2 * size)
    rows = pd.DataFrame({"arm": ["a", "b"] * size, "f": f if rate is None else f < rate})
    with pytest.warns(UserWarning, match="count twice"):
        told(RATES, rows[:size], rows[size - shared :])
