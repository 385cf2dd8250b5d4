"""A short, seeded part of the soak. See `model/machine.py` for the steps, and `soak.py` for the long run."""

import pytest

from tests.safety import sdks, soak


@pytest.mark.parametrize(("seed", "sdk"), [(1, sdks.boto3), (2, sdks.plain_data)])
def test_every_invariant_holds_while_reads_trail_by_up_to_3_s(seed, sdk):
    counts = soak.run(3, seed, runs=8, sdk=sdk)
    assert counts["code OK"] > 200
    assert soak.total(counts, "fault") > 100


def test_nothing_given_is_deleted_and_retries_converge_while_reads_trail_by_10_s():
    assert soak.run(10, 5, runs=8)["code OK"] > 200
