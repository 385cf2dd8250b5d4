"""The files beside the chart stay true to the chart and to the driver."""

import json

from hack import manifests
from tests.support.tools import ROOT


def test_the_plain_manifests_have_not_drifted_from_the_chart():
    assert manifests.TARGET.read_text() == manifests.manifests(), "run `make manifests`"


def test_the_policies_fit_iams_size_limit():
    for policy in (ROOT / "deploy/iam").glob("*.json"):
        assert len(json.dumps(json.loads(policy.read_text()), separators=(",", ":"))) <= 6144
