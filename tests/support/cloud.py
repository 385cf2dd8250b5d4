"""Fixtures that give a test its own sandbox."""

from contextlib import ExitStack

import pytest

from csi_driver.sandbox import Sandbox


@pytest.fixture
def make_cloud():
    """Start sandboxes that last for the test: instant and without rate limits, unless told."""
    with ExitStack() as running:
        yield lambda **options: running.enter_context(Sandbox(**{"bucket_factor": 0, **options}))


@pytest.fixture
def cloud(make_cloud):
    """An instant sandbox with one instance, in us-east-1a, and no disks."""
    return make_cloud()
