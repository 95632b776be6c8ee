import pytest

from cbai._results.formats import Interval, Units, isolated, number, span_of


@pytest.mark.parametrize(
    ("value", "step", "text"),
    [
        (2.28, 0.3, "+2.3"),
        (0.00042, 0.3, "+0.0004"),
        (-0.04, 0.3, "-0.04"),
        (1e-17, 0.3, "0"),
        (12345.6, 40, "+12,346"),
        (3.14159265e-12, 1e-13, "+3.1416e-12"),
        (0.07 * 100, 0, "+7"),
    ],
)
def test_a_number_has_the_digits_that_count_and_never_rounds_to_zero(value, step, text):
    assert number(value, step, "+") == text


def test_a_rate_is_a_percentage_and_its_differences_are_points():
    rate = Units(rate=True, step=0.002)
    amount = Units(rate=False, step=0.002)
    level = Interval(0.1221, 0.1, 0.15)
    difference = Interval(0.0123, 0.0001, 0.0244)
    assert rate.estimate(level) == "12.2% (10.0% to 15.0%)"
    assert rate.estimate(difference, change=True) == "+1.2 points (+0.01 to +2.4)"
    assert amount.estimate(level) == "0.122 (0.100 to 0.150)"


@pytest.mark.parametrize(
    ("told", "span"),
    [
        (["2026-03-03", "2026-03-02", "2026-03-06"], ("2026-03-02", "day", 5)),
        (["2026-03-02", "2026-03-09", "2026-03-09"], ("2026-03-02", "day", 14)),
        (["2026-03-02"], ("2026-03-02", "day", 0)),
        (["9", "10"], ("9", "period", 2)),
    ],
)
def test_dates_are_counted_in_days_however_far_apart_they_are(told, span):
    names, unit, length = span_of(told)
    assert (names[0], unit, length) == span and len(names) == len(set(told))


def test_only_a_label_that_could_reorder_its_neighbours_is_changed():
    assert isolated("café 2") == "café 2" and isolated("a\u202eb\u2069") == "ab"
    assert isolated("חדש").encode("cp1255") == "\u200eחדש\u200e".encode("cp1255")
