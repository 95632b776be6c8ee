"""Studies that release 0.3 (b76e5f6) saved with a warning. In each, it certified arm b."""

import pytest

import cbai
from tests.cases import DATA
from tests.drivers import assert_withheld, has_note, reopened


def opened(name):
    return cbai.Study.load(DATA / "format_3_warned" / f"{name}.json")


@pytest.mark.parametrize(
    ("name", "samples", "reason"),
    [
        ("shares", 90_500, "sample ratio mismatch"),
        ("open_items", 110, "10 are missing"),
        ("items", 110, "10 are missing"),
        ("overlap", 160, "count twice"),
    ],
)
def test_a_warning_against_the_proof_now_withholds_the_answer(name, samples, reason, tmp_path):
    for study in (opened(name), reopened(opened(name), tmp_path)):
        result = study.result()
        assert_withheld(result, reason)
        assert len(result.withheld) == 1 and not has_note(result, reason)
        assert result.samples == samples and result.leaders == {"all": "b"}


def test_open_items_can_still_be_told():
    study = opened("open_items")
    study.tell({"arm": ["b"] * 10, "item": range(50, 60), "f": [0] * 10}, unit="item")
    assert study.result().best == {"all": "b"}


def test_any_other_warning_stays_as_a_note(tmp_path):
    result = reopened(opened("pooled"), tmp_path).result()
    assert result.best == {"all": "b"}
    assert result.notes[0].startswith("Arms from separate tables")
