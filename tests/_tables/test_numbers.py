import pytest

import cbai
from tests.cases import RATES, column, result_of, written


@pytest.mark.parametrize(
    ("cells", "decimal", "mean"),
    [
        (["1,234", "2"], None, None),
        (["1.234", "2"], None, None),
        (["1.234", "2,5"], None, None),
        (["1,5", "2.5"], None, None),
        (["1,234", "2"], ",", 1.617),
        (["1,234", "2"], ".", 618),
        (["1,234", "2,000"], None, 1.617),
        (["1.234,5", "1 000,5"], None, 1117.5),
    ],
)
def test_a_doubtful_decimal_mark_is_never_guessed(cells, decimal, mean, tmp_path):
    path, problem = tmp_path / "day.csv", cbai.Problem(["a"], maximize="f")
    path.write_text("arm;f\n" + "".join(f"a;{cell}\n" for cell in cells))
    if mean is None:
        with pytest.raises(cbai.InputError, match="row 2, column 'f'"):
            result_of(path, problem)
    else:
        assert result_of(path, problem, decimal=decimal).table.f[0] == pytest.approx(mean)


def test_an_unused_column_can_put_the_decimal_mark_in_doubt(tmp_path):
    problem = cbai.Problem(["a"], maximize="f")
    path = written(tmp_path, "arm\tf\tprice\na\t1.234\t3,50\n")
    with pytest.raises(cbai.InputError, match="row 2, column 'f': '1.234' is ambiguous"):
        result_of(path, problem)
    assert result_of(path, problem, decimal=",").table.f[0] == 1234
    path = written(tmp_path, "arm\tf\tnote\na\t1.234\tslow, wet\n")
    assert result_of(path, problem).table.f[0] == 1.234


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$12.19", "-$3.50", "$-1", "$1,200.00", "4"], [12.19, -3.5, -1, 1200, 4]),
        (["12,50 €", "-3,5\xa0€", "1.200,00€", "€ 7"], [12.5, -3.5, 1200, 7]),
        (["PASS", "FAIL", "passed", "Failed"], [1, 0, 1, 0]),
    ],
)
def test_money_and_verdicts(cells, values):
    assert column(cells).numbers(["x"])[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("£2", "two currencies"),
        ("$", "not a number"),
        ("$2$", "not a number"),
        ("$1,234", "ambiguous"),
    ],
)
def test_doubtful_money_is_refused(cell, message):
    with pytest.raises(cbai.InputError, match=f"row 1, column 'x': .*{message}"):
        column(["$1.50", cell]).numbers(["x"])


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ('arm,users,f\na,"1,670",0.0503', 1670),
        ('arm,users,f\na,"2,000",5%', 2000),
        ("arm;users;f\na;1,670;0.0503", 1670),
        ("arm;users;f\na;1.670;0,0503", 1670),
        ("arm,users,f\na,40.000,0.050", 40),
        ("arm;users;f\na;40,000;0,050", 40),
    ],
)
def test_a_count_may_separate_its_thousands(text, count, tmp_path):
    assert result_of(written(tmp_path, text), RATES, count="users").samples == count
