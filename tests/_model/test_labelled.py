import numpy as np
import pandas as pd
import pytest

import cbai

ARMS, SITES = ["b", "c", "a"], ["y", "x"]  # pandas would sort both
VALUES = np.array([[1.0, 2, 3], [4, 5, 6]])
LONG = pd.DataFrame({"site": np.repeat(SITES, 3), "policy": ARMS * 2, "f": VALUES.ravel()})
WIDE = LONG.pivot(index="site", columns="policy", values="f")
BY_ARM = pd.Series({"a": 3.0, "b": 1.0, "c": 2.0})


def problem(arms=ARMS, covariates=SITES, **options):
    return cbai.Problem(arms, covariates, **{"maximize": "f"} | options)


READERS = {
    "cost": lambda given: problem(cost=given).cost,
    "sigma": lambda given: problem(sigma=given).sigma["f"],
    "sigma[f]": lambda given: problem(sigma={"f": given}).sigma["f"],
    "means[f]": lambda given: cbai.Instance(problem(), {"f": given}, 1).means[..., 0],
    "sd[f]": lambda given: cbai.Instance(problem(), {"f": 0}, {"f": given}).sd[..., 0],
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_labels_decide_which_pair_a_value_is_for(read):
    for given, expected in [
        (WIDE, VALUES),
        (WIDE.T, VALUES),
        (LONG.groupby(["site", "policy"]).f.mean(), VALUES),
        (LONG.groupby(["policy", "site"]).f.mean(), VALUES),
        ([WIDE.loc["y"], WIDE.loc["x"]], VALUES),
        (BY_ARM, [[1, 2, 3]] * 2),
        (pd.Series({"x": 7, "y": 8}), [[8] * 3, [7] * 3]),
        (pd.DataFrame(VALUES), VALUES),
        (pd.DataFrame(VALUES, columns=ARMS)[sorted(ARMS)], VALUES),
        (pd.Series([1, 2, 3]), [[1, 2, 3]] * 2),
    ]:
        np.testing.assert_array_equal(read(given), expected)


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_other_labels_are_refused(read):
    for given in (
        BY_ARM.rename({"a": "z"}),
        BY_ARM.rename({"a": "b"}),
        BY_ARM[["b"]],
        WIDE.rename(index={"x": "z"}),
        pd.Series([1, 2]),
        pd.DataFrame(VALUES.T),
    ):
        with pytest.raises(cbai.InputError, match="labels .* do not show"):
            read(given)


def test_one_covariate_needs_no_label_but_one_arm_is_not_all_arms():
    assert problem(covariates=None, cost=BY_ARM.to_frame("usd")).cost.tolist() == [[1, 2, 3]]
    with pytest.raises(cbai.InputError, match="do not show"):
        problem(covariates=None, cost=BY_ARM[["b"]])


def test_whole_numbers_as_labels():
    named = pd.Series([5, 7]).rename_axis("dose")
    assert problem([1, 0], None, cost=named).cost.tolist() == [[7, 5]]
    assert problem([1, 2], None, cost=pd.Series([5, 7])).cost.tolist() == [[5, 7]]
    with pytest.raises(cbai.InputError, match="to_numpy"):
        problem([1, 0], None, cost=pd.Series([5, 7]))
    by_arm = pd.DataFrame([[1, 2], [3, 4]]).rename_axis(index="arm", columns="covariate")
    assert problem([0, 1], [0, 1], cost=by_arm).cost.tolist() == [[1, 3], [2, 4]]


def test_arguments_by_metric():
    pilot = pd.DataFrame({"g": [0, 10, 20], "f": [0, 1, 2]})
    ends = pilot.agg(["min", "max"])
    two = problem(
        ["a", "b"], constraints=["g <= 9"], sigma=pilot.std(), tolerance=pilot.mean(), ranges=ends
    )
    assert (two.sigma["f"] == 1).all() and (two.sigma["g"] == 10).all()
    assert (two.tolerance, two.ranges) == ({"f": 1, "g": 10}, {"f": (0, 2), "g": (0, 20)})
    with pytest.raises(cbai.InputError, match="'f' is repeated"):
        two.replace(sigma=pd.Series([1, 2], ["f", "f"]))
    means = LONG.assign(g=-LONG.f).groupby(["site", "policy"])[["g", "f"]].mean()
    truth = cbai.Instance(problem(constraints=["g <= 9"]), means, pilot.std())
    np.testing.assert_array_equal(truth.means, np.stack([VALUES, -VALUES], axis=2))
    assert (truth.sd == [1, 10]).all()
    assert cbai.Instance(problem(), {"f": 0}, BY_ARM).sd[0, :, 0].tolist() == [1, 2, 3]


def test_arguments_by_covariate_and_the_design():
    lines = [pd.DataFrame({"one": 1, "dose": WIDE.loc[site]}) for site in SITES]
    limits = pd.Series({"x": "g <= 1", "y": "g <= 2"})
    horizon = pd.Series({"x": 10, "y": 20})
    given = problem(features=lines, design=WIDE < 5, horizon=horizon, constraints=limits)
    np.testing.assert_array_equal(given.features[..., 1], VALUES)
    np.testing.assert_array_equal(given.design, VALUES < 5)
    assert given.horizon == {"y": 20, "x": 10}
    assert given.constraints == {"y": ("g <= 2",), "x": ("g <= 1",)}


def everything(arms, covariates, names=None):
    """A problem in which every argument follows the labels, made afresh and perhaps renamed."""
    names = {label: label for label in ARMS + SITES} | (names or {})
    values = WIDE.loc[covariates, arms].to_numpy()
    return problem(
        [names[arm] for arm in arms],
        [names[site] for site in covariates],
        cost=values,
        sigma={"f": values + 1},
        features=np.stack([values**0, values], axis=2),
        design=values != 6,
        control=names["b"],
        constraints={names["y"]: ["g <= control"]},
        horizon={names[site]: WIDE.a[site] for site in covariates},
        available={names["x"]: [names[arm] for arm in arms if arm != "c"]}
        if "x" in covariates
        else {},
    )


@pytest.mark.parametrize("arms", [ARMS, ["a", "b", "c"], ["c", "b"]])
@pytest.mark.parametrize("covariates", [SITES, ["x", "y"], ["y"]])
def test_replace_carries_values_by_label(arms, covariates):
    replaced = everything(ARMS, SITES).replace(arms=iter(arms), covariates=covariates)
    assert replaced == everything(arms, covariates)


def test_replace_renames_in_place():
    renamed = everything(ARMS, SITES).replace(arms=["B", "C", "A"], covariates=["Y", "X"])
    assert renamed == everything(ARMS, SITES, {name: name.upper() for name in "abcxy"})


@pytest.mark.parametrize(
    ("options", "changes", "words"),
    [
        ({"cost": BY_ARM}, {"arms": ["b", "c", "z"]}, "pass cost="),
        ({"control": "a"}, {"arms": ["b", "c", "z"]}, "control"),
        ({"constraints": {"x": ["g <= 1"]}}, {"covariates": ["y", "z"]}, "pass constraints="),
    ],
)
def test_one_new_label_inherits_nothing_from_the_one_in_its_place(options, changes, words):
    with pytest.raises(cbai.InputError, match=words):
        problem(**options).replace(**changes)


def test_a_new_label_takes_what_the_others_share():
    more = problem(cost=[[1], [2]], sigma=3).replace(arms=["d", "a", "b", "c"])
    assert more.cost.tolist() == [[1] * 4, [2] * 4] and (more.sigma["f"] == 3).all()
    more = problem(cost=BY_ARM, horizon=500).replace(covariates=["z", "x", "y"])
    assert more.cost.tolist() == [[1, 2, 3]] * 3 and more.horizon == 500


@pytest.mark.parametrize(
    "options",
    [{"cost": BY_ARM}, {"sigma": BY_ARM}, {"features": np.ones((2, 3, 1))}],
    ids=lambda options: next(iter(options)),
)
def test_a_new_arms_own_value_is_asked_for(options):
    [name] = options
    for arms in (["d", *ARMS], ["c", "a", "d"]):
        with pytest.raises(cbai.InputError, match=f"new arm 'd'; pass {name}="):
            problem(**options).replace(arms=arms)
    assert problem(**options).replace(arms=["d", *ARMS], **{name: None}).shape == (2, 4)


def test_a_new_arm_is_not_left_off_offer_in_silence():
    few = problem(available={"x": ["a"]})
    with pytest.raises(cbai.InputError, match="on offer in 'x'; pass available="):
        few.replace(arms=[*ARMS, "d"])
    assert few.replace(arms=[*ARMS, "d"], available=few.available).available == {"x": ("a",)}


def test_an_instances_truth_follows_its_labels():
    uneven = LONG.loc[LONG.index.repeat([1, 2, 3, 1, 2, 3])]
    for truth in (
        cbai.Instance(problem(), {"f": VALUES}, 0),
        cbai.Instance.from_table(problem(), uneven, arm="policy", covariate="site"),
    ):
        fewer, rng = truth.replace(arms=["a", "b"], covariates=["x", "y"]), np.random.default_rng(0)
        assert fewer.means[..., 0].tolist() == [[6, 4], [3, 1]]
        assert [fewer.sample(arm, site, rng)["f"] for site in "xy" for arm in "ab"] == [6, 4, 3, 1]
        assert truth.replace(arms=[1, 2, 3]).best == {"y": 3, "x": 3}
        for arms in ([*ARMS, "d"], [*ARMS[:2], "d"]):
            with pytest.raises(cbai.InputError, match="true means of 'd'"):
                truth.replace(arms=arms)
