"""The region's zones. Fetching them is also the test that EC2 and the credentials work."""

import asyncio
from collections.abc import Awaitable, Callable, Collection

from csi_driver.ebs.aws import Aws, Reply
from csi_driver.errors import DriverError, FailedPrecondition, InvalidArgument, Unavailable, quoted
from csi_driver.logs import Log

log = Log(__name__)

_PROBE_PATIENCE_SECONDS = 3
_LONGEST_RETRY_SECONDS = 15


class Zones:
    def __init__(self, aws: Aws, find_own_zone: Callable[[], Awaitable[str | None]]) -> None:
        self._aws = aws
        self._find_own_zone = find_own_zone
        self._zones: list[Reply] = []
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
        zones = self._zones or await self._fetch()
        return min(str(zone["ZoneName"]) for zone in zones if zone["ZoneType"] == "availability-zone")

    async def check_exist(self, names: Collection[str]) -> None:
        if set(names) <= {zone["ZoneName"] for zone in self._zones}:
            return
        try:
            known = sorted(zone["ZoneName"] for zone in await self._fetch())
        except DriverError as error:  # Never final: an earlier attempt may have taken the snapshot.
            raise Unavailable(str(error)) from error
        for name in names:
            if name not in known:
                raise InvalidArgument(f"zone {quoted(name)} is not one of this region's: {', '.join(known)}")

    async def _fetch(self) -> list[Reply]:
        self._zones = list((await self._aws.call("ec2:DescribeAvailabilityZones"))["AvailabilityZones"])
        return self._zones

    def _not_ready(self, trouble: str) -> None:
        self._trouble = trouble
        self._tried.set()
        log.warning("not ready", reason=trouble)
