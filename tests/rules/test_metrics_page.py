import re

from prometheus_client.metrics import MetricWrapperBase

from csi_driver import metrics
from csi_driver.host import nvme_statistics
from tests.support.tools import ROOT


def test_the_page_names_every_metric():
    declared = [each for each in vars(metrics).values() if isinstance(each, MetricWrapperBase)]
    families = [family for each in declared for family in each.describe()]
    families += nvme_statistics.families("i-0123abcd", {})
    served = {family.name + "_total" * (family.type == "counter") for family in families}
    named = re.findall(r"`(\w+)`", (ROOT / "docs/metrics.md").read_text())
    assert served <= {f"{metrics.PREFIX}_{name}" for name in named}
