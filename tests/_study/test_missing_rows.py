import numpy as np
import pandas as pd
import pytest
from scipy.stats import power_divergence

import cbai
from cbai._model.problem import model_of
from cbai._study.missing_rows import off_its_shares
from tests.cases import RATES, assert_refused, paired, scored
from tests.drivers import assert_withheld, reopened, told
from tests.helpers import assert_rate_at_most

EVEN = {"a": 0.5, "b": 0.5}
SCORES = paired(ranges={"f": (0, 1)})


def buyers(**users):
    return {"arm": list(users), "n": [*users.values()], "f": [2500 / n for n in users.values()]}


def traffic(shares_of_b, rng, users=20_000, lost=0.0, lift=0.0):
    """A summary for each arm and day. Arm b loses a share of those who do not buy."""
    days = len(shares_of_b)
    n_b = rng.binomial(users, shares_of_b)
    n = np.column_stack([users - n_b, n_b])
    bought = rng.binomial(n, [0.1, 0.1 + lift])
    n[:, 1] -= rng.binomial(n[:, 1] - bought[:, 1], lost)
    columns = {"n": n.ravel(), "f": (bought / n).ravel(), "day": np.repeat(range(days), 2)}
    return pd.DataFrame({"arm": ["a", "b"] * days, **columns})


def by_day(days, problem=RATES, **options):
    return cbai.analyze(problem, days, count="n", period="day", **options)


@pytest.mark.parametrize(
    "shares", [EVEN, {"a": 50, "b": 50}, {"all": EVEN}, pd.Series(EVEN), cbai.Study(RATES).split()]
)
def test_lost_users_are_no_win(shares):
    result = cbai.analyze(RATES, buyers(a=50_000, b=40_500), count="n", shares=shares)
    assert_withheld(result, "'b' has 40,500 samples where about 45,250")
    assert result.leaders == {"all": "b"}


@pytest.mark.parametrize("shares", [None, EVEN])
def test_a_loss_of_non_buyers_names_no_winner_of_equal_arms(shares):
    rng = np.random.default_rng(0)
    for _ in range(5):
        days = traffic([0.5] * 6, rng, users=100_000, lost=0.05)
        assert_withheld(by_day(days, shares=shares), "sample ratio mismatch")
    # The same counts, had they been meant, do certify: that is the error prevented.
    assert by_day(days, shares=days.groupby("arm").n.sum()).best == {"all": "b"}


def test_a_loss_shows_beside_a_ramp_and_in_the_sum_of_small_days():
    rng = np.random.default_rng(0)
    assert_withheld(by_day(traffic([0.1] * 5 + [0.5] * 3, rng, lost=0.05)), "nearly equal")
    assert_withheld(by_day(traffic([0.5] * 300, rng, users=300, lost=0.05)), "nearly equal")


def test_a_loss_in_one_covariate_is_named():
    days = pd.DataFrame(buyers(a=50_000, b=47_000)).assign(covariate="x", day=1)
    other = pd.DataFrame(buyers(a=90_000, b=10_000)).assign(covariate="y", day=1)
    result = by_day(pd.concat([days, other]), RATES.replace(covariates=["x", "y"]))
    assert_withheld(result, "arm 'b' in 'x' has 47,000")


@pytest.mark.parametrize(
    ("shares_of_b", "users"),
    [
        ([0.5] * 7, 20_000),
        ([0.1] * 7, 20_000),
        ([0.4] * 200, 200),
        ([0.1] + [0.5] * 20, 20_000),
        ([0.05, 0.25, 0.4] + [0.5] * 10, 20_000),
    ],
)
def test_an_equal_split_an_unequal_one_and_a_ramp_are_certified(shares_of_b, users):
    result = by_day(traffic(shares_of_b, np.random.default_rng(0), users, lift=0.03))
    assert result.withheld == () and result.best == {"all": "b"}


def test_an_arm_that_joins_late_is_no_loss():
    days = traffic([0.5] * 20, np.random.default_rng(0), lift=0.03)
    assert by_day(days[(days.arm == "a") | (days.day > 0)]).best == {"all": "b"}


def test_an_equal_split_is_rarely_doubted():
    rng = np.random.default_rng(0)
    doubted = [bool(by_day(traffic([0.5] * 3, rng, users=500)).withheld) for _ in range(60)]
    assert_rate_at_most(np.array(doubted), 0.001)


def test_the_last_split_is_the_default_and_small_losses_add_up(tmp_path):
    study = cbai.Study(RATES)
    study.split()
    study = reopened(study, tmp_path)
    study.tell(buyers(a=10_000, b=9_600) | {"day": 1}, count="n", period="day")
    assert study.result().withheld == ()
    study.tell(buyers(a=9_990, b=9_500) | {"day": 2}, count="n", period="day")
    assert_withheld(reopened(study, tmp_path).result(), "sample ratio mismatch")


@pytest.mark.parametrize(("users_of_b", "withheld"), [(50_000, False), (40_500, True)])
def test_the_second_arms_table_for_a_period_settles_the_doubt(users_of_b, withheld):
    study = cbai.Study(RATES)
    study.split()
    study.tell(buyers(a=50_000) | {"day": 1}, count="n", period="day")
    assert_withheld(study.result(), "The split")
    study.tell(buyers(b=users_of_b) | {"day": 1}, count="n", period="day")
    assert bool(study.result().withheld) == withheld


def test_lost_rows_mend_their_own_period_but_not_as_a_table_apart():
    lossy = buyers(a=50_000, b=40_500)
    by_period = {"count": "n", "period": "day", "shares": EVEN}
    study = told(RATES, lossy | {"day": 1}, **by_period)
    study.tell(buyers(a=50_000, b=50_000) | {"day": 1}, replace=True, **by_period)
    assert study.result().withheld == () and study.result().best == {}

    study = told(RATES, lossy, count="n", shares=EVEN)
    with pytest.warns(UserWarning, match="one arm"):
        study.tell({"arm": ["b"], "n": [9_500], "f": [0]}, count="n", shares=EVEN, name="lost")
    assert_withheld(study.result(), "40,500")


def test_late_rows_are_not_held_against_a_split_that_came_after_them():
    by_period = {"count": "n", "period": "day"}
    day = pd.DataFrame({"arm": ["a", "b"], "day": 1, "n": 5000, "f": [0.5, 0.3]})
    study = cbai.Study(RATES)
    study.split()
    study.tell(day, **by_period)
    assert study.split().share.tolist() == [1, 0]
    whole = day.assign(n=5500)
    assert_refused(study, whole, "late rows .* shares=", replace=True, **by_period)
    assert study.tell(whole, replace=True, shares=EVEN, **by_period) == 1000
    assert study.result().best == {"all": "a"}
    # A new period did come under the last split.
    study.tell(day.assign(day=2), replace=True, **by_period)
    assert_withheld(study.result(), "The split")


def test_other_shares_or_a_plan_replace_the_last_split():
    study = cbai.Study(RATES)
    study.split()
    study.tell(buyers(a=90_000, b=10_000), count="n", shares={"a": 0.9, "b": 0.1})
    study.ask(10)
    study.tell(buyers(a=5_000, b=9_000) | {"day": 1}, count="n", period="day")
    assert study.result().withheld == ()


def test_a_withheld_study_plans_nothing_and_favours_no_arm():
    table = buyers(a=50_000, b=40_500)
    assert told(RATES, table, count="n").split().share.tolist() == [0, 1]
    study = told(RATES, table, count="n", shares=EVEN)
    assert study.split().share.tolist() == [0.5, 0.5]
    for n in (None, 100):
        with pytest.raises(cbai.InputError, match="withheld.*40,500"):
            study.ask(n)
    assert study.ask(0).empty


def test_the_test_of_shares_is_the_likelihood_ratio_test():
    for lost in range(300, 700, 20):
        came = np.array([10_000.0, 10_000 - lost])
        flagged = off_its_shares(model_of(RATES), came, np.full(2, came.mean())) is not None
        assert flagged == (power_divergence(came, lambda_=0).pvalue < 5e-5)


@pytest.fixture
def scores():
    """Arm a is the better."""
    item = np.arange(200)
    return scored(a=item % 10 < 9, b=item % 10 < 6)


def crashed(scores):
    return (scores.arm == "b") & (scores.item % 10 >= 7)


def test_open_items_that_one_arm_lacks_withhold_the_answer_until_they_come(scores, tmp_path):
    assert_withheld(cbai.analyze(SCORES, scores[~crashed(scores)], unit="item"), "60 are missing")
    study = reopened(told(SCORES, scores[~crashed(scores)], unit="item"), tmp_path)
    assert_withheld(study.result(), "60 are missing for arm 'b'")
    study.tell(scores[crashed(scores)], unit="item")
    assert study.result().withheld == () and study.result().best == {"all": "a"}


@pytest.mark.parametrize("planned", [False, True])
def test_a_round_cannot_end_while_an_arm_lacks_items(scores, planned):
    study = cbai.Study(SCORES)
    if planned:
        study.ask(400)
    study.tell(scores[~crashed(scores)], unit="item")
    with pytest.raises(cbai.InputError, match="cannot end.*60 are missing"):
        study.ask(0)
    study.tell(scores[crashed(scores)], unit="item")
    study.ask(0)
    assert study.result().best == {"all": "a"}


def test_withdrawing_the_arm_that_lacks_items_lifts_the_doubt(scores):
    study = told(SCORES, scores[~crashed(scores)], unit="item")
    study.withdraw("b")
    assert study.result().withheld == () and study.ask(0).empty


def test_a_plan_does_not_explain_other_items(scores):
    study = cbai.Study(SCORES)
    study.ask(400)
    study.tell(scores.assign(item=scores.item + 60 * (scores.arm == "b")), unit="item")
    assert_withheld(study.result(), "60 are missing")


def test_items_that_a_plan_leaves_out_are_not_missing(scores):
    study = cbai.Study(SCORES)
    assert study.ask(399).n.sort_values().tolist() == [199, 200]
    wanted = scores.arm.map(study.ask().set_index("arm").n)
    study.tell(scores[scores.item < wanted], unit="item")
    study.ask()
    assert study.result().best == {"all": "a"}


def test_a_period_in_which_an_arm_lacks_items_is_refused(scores):
    days = scores.assign(day=scores.item // 20)
    study = cbai.Study(SCORES)
    with pytest.raises(cbai.InputError, match="Of 20 paired items, 6 are missing"):
        study.tell(days[~crashed(days)], unit="item", period="day")
    with pytest.raises(cbai.InputError, match="period '7'.*20 are missing"):
        study.tell(days[(days.arm == "a") | (days.day < 7)], unit="item", period="day")
    study.tell(days[(days.arm == "a") | (days.day > 0)], unit="item", period="day")
    assert study.result().best == {"all": "a"}
