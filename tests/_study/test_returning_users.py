import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import RATES, assert_refused
from tests.drivers import reopened, told


def day_of(day, users, seed=0):
    """One row for each user. A seed gives the same users the same arms."""
    is_b = np.random.default_rng(seed).random(2000)[users] < 0.5
    f = np.random.default_rng(day + 100).random(len(users)) < 0.1 + 0.4 * is_b
    return pd.DataFrame({"day": day, "user_id": users, "arm": np.where(is_b, "b", "a"), "f": f})


@pytest.mark.parametrize("options", [{"period": "day"}, {}])
def test_users_who_come_back_in_a_later_table_are_refused(options, tmp_path):
    monday = day_of(1, np.arange(400))
    tuesday = day_of(2, np.arange(300, 700))
    study = reopened(told(RATES, monday, **options), tmp_path)
    tuesday.astype({"user_id": float}).to_csv(tmp_path / "tuesday.csv")
    assert_refused(study, tmp_path / "tuesday.csv", "100 of its 400.*unit='user_id'", **options)
    log = pd.concat([monday, tuesday])
    assert cbai.analyze(RATES, log, unit="user_id", aggregate={"f": "max"}).best == {"all": "b"}


def test_new_users_get_in_also_as_a_growing_log_and_with_late_rows():
    log = pd.concat([day_of(day, np.arange(400) + 400 * day) for day in range(3)])
    study = told(RATES, log[:400], log[:1100], period="day")
    assert study.tell(log, period="day", replace=True) == 100
    assert told(RATES, log[:400], log[:800], log, name="log").result().samples == 1200


def test_numbers_that_start_again_and_a_few_words_are_no_users():
    days = [day_of(day, np.arange(400), seed=day) for day in range(3)]
    assert told(RATES, *days, period="day").result().samples == 1200
    words = [day.assign(user_id=["new", "known"] * 200) for day in days]
    assert told(RATES, *words, period="day").result().samples == 1200
