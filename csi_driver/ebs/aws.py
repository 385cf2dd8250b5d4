"""The one path to AWS: paced, retried where that is safe, counted, and translated."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

import tenacity
from botocore import xform_name

from csi_driver import metrics
from csi_driver.ebs import failures
from csi_driver.ebs.clock import AwsClock
from csi_driver.ebs.pacing import Pacer
from csi_driver.ebs.session import CONNECTIONS, AwsSettings, Clients
from csi_driver.errors import DriverError
from csi_driver.logs import Log

log = Log(__name__)

Reply = dict[str, Any]

MAX_FILTER_VALUES = 200
_MAX_FILTER_CHARACTERS = 255
_ATTEMPTS = 8
_ATTEMPTS_WITHOUT_ANSWER = 4
# Sent twice, these would act twice. Their callers read the state before they try again.
_NOT_REPEATABLE = {"ec2:CreateSnapshot", "ec2:CreateSnapshots", "ec2:ModifyVolume"}


def filters(by_name: Mapping[str, Sequence[str]]) -> list[Reply]:
    """Values match as text, never as wildcards. One too long for EC2 matches by its beginning."""

    def literal(value: str) -> str:
        escaped = value.replace("\\", "\\\\").replace("*", "\\*").replace("?", "\\?")
        return escaped if len(escaped) <= _MAX_FILTER_CHARACTERS else literal(value[:127]) + "*"

    return [
        {"Name": name, "Values": [literal(value) for value in values]} for name, values in by_name.items()
    ]


class Aws:
    def __init__(self, settings: AwsSettings, find_region: Callable[[], Awaitable[str]]) -> None:
        self._settings = settings
        self._find_region = find_region
        self._clients: Clients | None = None
        self._pacers: dict[str, Pacer] = {}
        self._threads = ThreadPoolExecutor(CONNECTIONS, "aws")
        self._clock = AwsClock()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    @property
    def backlog_seconds(self) -> float:
        return max((pacer.backlog_seconds for pacer in self._pacers.values()), default=0.0)

    def age(self, moment: datetime) -> float:
        """Seconds since one of AWS's timestamps, by AWS's clock, so that ours may be wrong."""
        return self._clock.time() - moment.timestamp()

    async def call(self, action: str, *, retry_on: Sequence[str] = (), **parameters: Any) -> Reply:
        """`call("ec2:AttachVolume", VolumeId=…)`. A parameter that is None is left out."""
        parameters = {key: value for key, value in parameters.items() if value is not None}

        def worth_retrying(state: tenacity.RetryCallState) -> bool:
            error = state.outcome and state.outcome.exception()
            if isinstance(error, failures.NoAnswer):
                return action not in _NOT_REPEATABLE and state.attempt_number < _ATTEMPTS_WITHOUT_ANSWER
            return isinstance(error, failures.Throttled) or getattr(error, "reason", None) in retry_on

        retrying = tenacity.AsyncRetrying(
            retry=worth_retrying,
            wait=tenacity.wait_exponential(0.1) + tenacity.wait_random_exponential(0.05),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            reraise=True,
        )
        return await retrying(self._send, action, parameters)

    async def dry_run(self, action: str, **parameters: Any) -> None:
        """Return if the call would be allowed, and raise what it would raise if not."""
        try:
            await self.call(action, DryRun=True, **parameters)
        except DriverError as error:
            if error.reason != "DryRunOperation":
                raise

    async def pages(self, action: str, **parameters: Any) -> AsyncIterator[Reply]:
        """Every page, or an error. A page may be empty and still have a successor.

        Give MaxResults only where the answer may be large. EC2 can cut pages before it filters them,
        so with it a search for a few volumes may walk through the whole account.
        """
        token = None
        while True:
            page = await self.call(action, NextToken=token, **parameters)
            yield page
            if not (token := page.get("NextToken")):
                return

    async def _send(self, action: str, parameters: Reply) -> Reply:
        if self._clients is None:
            region = await self._find_region()
            self._clients = self._clients or Clients(self._settings, region)
        if action not in self._pacers:
            self._pacers[action] = Pacer(action)
        async with self._pacers[action].slot():
            sending = asyncio.get_running_loop().run_in_executor(
                self._threads, self._send_now, self._clients, action, parameters
            )
            try:
                reply = await asyncio.shield(sending)
            except asyncio.CancelledError:
                sending.add_done_callback(lambda done: done.cancelled() or done.exception())
                # A change on its way must land before the next operation on that volume looks.
                if ":Describe" not in action and ":List" not in action:
                    await asyncio.wait([sending])
                raise
        if date := reply["ResponseMetadata"]["HTTPHeaders"].get("date"):
            self._clock.observe(parsedate_to_datetime(date))
        return reply

    def _send_now(self, clients: Clients, action: str, parameters: Reply) -> Reply:
        service, _, name = action.partition(":")
        if self._settings.log_calls:
            log.info("calling AWS", action=action, parameters=parameters)
        try:
            method = getattr(clients.get(service), xform_name(name))
            started = time.monotonic()
            reply: Reply = method(**parameters)
        except failures.SDK_ERRORS as cause:
            error = failures.translate(action, cause)
            if isinstance(error, failures.Throttled):
                metrics.API_THROTTLES.labels(name).inc()
            elif error.reason != "DryRunOperation":
                metrics.API_ERRORS.labels(name, error.reason).inc()
            raise error from cause
        metrics.API_DURATION.labels(name).observe(time.monotonic() - started)
        return reply
