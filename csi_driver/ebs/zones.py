"""The region's zones. Fetching them is also the test that EC2 and the credentials work."""

import asyncio
from collections.abc import Awaitable, Callable, Collection

from csi_driver.ebs.aws import Aws
from csi_driver.errors import DriverError, FailedPrecondition, InvalidArgument, Unavailable, quoted
from csi_driver.logs import Log

log = Log(__name__)

_PROBE_PATIENCE_SECONDS = 3
_LONGEST_RETRY_SECONDS = 15


async def zone_names(aws: Aws) -> list[str]:
    """By name, with Local and Wavelength zones after the ordinary ones."""
    zones = (await aws.call("ec2:DescribeAvailabilityZones"))["AvailabilityZones"]
    ordered = sorted(zones, key=lambda zone: (zone["ZoneType"] != "availability-zone", zone["ZoneName"]))
    return [zone["ZoneName"] for zone in ordered]


class Zones:
    def __init__(self, aws: Aws, find_own_zone: Callable[[], Awaitable[str | None]]) -> None:
        self._aws = aws
        self._find_own_zone = find_own_zone
        self._zones: list[str] = []
        self._tried = asyncio.Event()
        self._trouble = "no answer yet from EC2, or from STS or IMDS for credentials; check the route to them"

    async def connect(self) -> None:
        """Try until EC2 has answered once. Later outages do not fail Probe: a restart would not help."""
        pause = 0.5
        while not self._zones:
            fetch = asyncio.ensure_future(self._fetch())
            try:
                if not (await asyncio.wait([fetch], timeout=_PROBE_PATIENCE_SECONDS))[0]:
                    self._not_ready(self._trouble)
                await fetch
            except DriverError as error:
                self._not_ready(str(error))
                await asyncio.sleep(pause := min(pause * 2, _LONGEST_RETRY_SECONDS))
            finally:
                fetch.cancel()
        self._tried.set()

    async def check_ready(self) -> None:
        await self._tried.wait()
        if not self._zones:
            raise FailedPrecondition(self._trouble)

    async def default(self) -> str:
        """The driver's own zone, else the first by name, leaving out Local and Wavelength zones."""
        if own := await self._find_own_zone():
            return own
        return (self._zones or await self._fetch())[0]

    async def check_exist(self, wanted: Collection[str]) -> None:
        if set(wanted) <= set(self._zones):
            return
        try:
            known = await self._fetch()
        except DriverError as error:  # Never final: an earlier attempt may have taken the snapshot.
            raise Unavailable(str(error)) from error
        for name in wanted:
            if name not in known:
                raise InvalidArgument(f"zone {quoted(name)} is not one of this region's: {', '.join(known)}")

    async def _fetch(self) -> list[str]:
        self._zones = await zone_names(self._aws)
        return self._zones

    def _not_ready(self, trouble: str) -> None:
        self._trouble = trouble
        self._tried.set()
        log.warning("not ready", reason=trouble)
