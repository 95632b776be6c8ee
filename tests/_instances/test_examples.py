import numpy as np
import pytest

import cbai


def test_the_stroke_trial_has_the_published_rates():
    trial = cbai.example("stroke_trial")
    assert trial.best == {
        "fibrillation": "no aspirin + low heparin",
        "no fibrillation": "aspirin + low heparin",
    }
    rates = np.array([5, 23]) / 400
    assert trial.means[0, 5] == pytest.approx(rates)
    assert trial.problem.sigma["serious_bleed"][0, 5] ** 2 == pytest.approx(
        rates[1] * (1 - rates[1])
    )
    with pytest.raises(cbai.InputError, match="did you mean 'stroke_trial'"):
        cbai.example("stroke")
