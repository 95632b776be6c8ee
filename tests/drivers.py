"""Ways to feed a study, and checks of a guarantee, through the public interface alone."""

import numpy as np
import pandas as pd

import cbai
from tests.helpers import assert_rate_at_most

DELTA = 0.05


def radius(n, variance, risk):
    """The normal mixture boundary for n samples of a contrast, written out independently."""
    precision, rho = n / variance, 20 / variance
    level = np.log(1 + np.sqrt(1 + precision / rho) / (2 * risk))
    return np.sqrt(2 * (precision + rho) * level) / precision


def evenly(distribution, n):
    """n values at evenly spaced quantiles: a sample with no luck in it."""
    return distribution.ppf((np.arange(n) + 0.5) / n)


def table_of(**arms):
    """Rows from each arm's columns, or from its values of the one metric f."""
    columns = {arm: c if isinstance(c, dict) else {"f": c} for arm, c in arms.items()}
    frames = [pd.DataFrame({"arm": arm, **c}) for arm, c in columns.items()]
    return pd.concat(frames, ignore_index=True)


def told(problem, *tables, delta=DELTA, **options):
    study = cbai.Study(problem, delta)
    for at, table in enumerate(tables):
        batch = {"name": f"batch {at}"} if len(tables) > 1 else {}
        study.tell(table, **batch | options)
    return study


def reopened(study, folder):
    (folder / "reopened.json").unlink(missing_ok=True)
    study.save(folder / "reopened.json")
    return cbai.Study.load(folder / "reopened.json")


def row_of(result, arm, covariate=None):
    table = result.table
    covariate = result.problem.covariates[0] if covariate is None else covariate
    return table[(table.arm == arm) & (table.covariate == covariate)].squeeze(axis=0)


def difference_of(result, arm, metric="f"):
    table = result.differences
    return table[(table.arm == arm) & (table.metric == metric)].squeeze(axis=0)


def gaussian_sampler(instance):
    """The vectorized form of ``instance.sample``."""
    problem = instance.problem

    def sample(arm, covariate, n, rng):
        at = problem.covariates.index(covariate), problem.arms.index(arm)
        values = rng.normal(instance.means[at], instance.sd[at], (n, len(problem.metrics)))
        return dict(zip(problem.metrics, values.T))

    return sample


def rows_from(plan, sample, rng):
    frames = [
        pd.DataFrame({"covariate": covariate, "arm": arm, **sample(arm, covariate, n, rng)})
        for covariate, arm, n in plan[["covariate", "arm", "n"]].itertuples(index=False)
    ]
    return pd.concat(frames, ignore_index=True)


def finish(study, sample, rng=0):
    """Tell what the study asks for, from a vectorized sampler, until it asks for nothing."""
    rng = np.random.default_rng(rng)
    for _ in range(150):
        if not len(plan := study.ask()):
            return study.result()
        study.tell(rows_from(plan, sample, rng))
    raise AssertionError("the study does not end")


def rounds(instance, replications, **options):
    return cbai.simulate(instance, "rounds", DELTA, replications, rng=0, **options)


def assert_ends_rightly(runs):
    assert runs.stopped.all()
    assert_rate_at_most(~runs.correct, DELTA)


def assert_guarantee(treacherous, clear, cap, replications=150):
    """Errors are rare on the first instance, and not because the method never stops."""
    runs = rounds(treacherous, replications, max_samples=cap)
    assert_rate_at_most(runs.stopped & ~runs.correct, DELTA)
    runs = rounds(clear, 20, max_samples=cap)
    assert (runs.stopped & runs.correct).mean() >= 0.9


def assert_every_driver_answers(instance, best):
    sample = gaussian_sampler(instance)
    assert instance.best == best
    assert cbai.identify(instance.problem, sample, 0.001, rng=0, vectorized=True).best == best
    assert finish(cbai.Study(instance.problem, 0.001), sample).best == best
    assert_ends_rightly(rounds(instance, 10))


def assert_same_numbers(one, other, rtol=1e-9):
    assert (one.best, one.leaders, one.samples) == (other.best, other.leaders, other.samples)
    pd.testing.assert_frame_equal(one.table, other.table, rtol=rtol)


def has_note(result, words):
    return any(words in note for note in result.notes)


def assert_withheld(result, words):
    assert any(words in reason for reason in result.withheld), result.withheld
    assert result.best == {} and not result.certified
    assert set(result.shortfall.values()) == {np.inf}
