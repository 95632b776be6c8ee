import pytest

import cbai
from cbai._checks import listing
from tests.helpers import RULES


def test_the_error_for_an_unknown_method_shows_every_method():
    with pytest.raises(cbai.InputError) as raised:
        cbai.simulate(cbai.example("two_by_four"), "thompson")
    for method in ["rounds", "top-two", *RULES]:
        assert repr(method) in str(raised.value)
    assert " more" not in str(raised.value)


def test_a_listing_never_hides_just_one_or_two_names():
    assert listing(range(3), most=2) == "0, 1, 2"
    assert listing(range(4), most=2) == "0, 1, 2, 3"
    assert listing(range(5), most=2) == "0, 1 and 3 more"
