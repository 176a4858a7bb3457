import pytest

from tests.coverage_audit import MODES, audit, excesses


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_no_certificate_fails_more_often_than_delta(mode):
    assert [key for key in excesses(*audit(mode, 30)) if key[-1] != "twin"] == []


@pytest.mark.parametrize("mode", ["threshold", "wrapped classifier"])
def test_the_audit_catches_an_unpaid_choice_and_nothing_else(mode):
    assert {key[-1] for key in excesses(*audit(mode, 12))} == {"twin"}
