"""`ebs-csi controller|node|all`: open the socket, serve until SIGTERM, then drain."""

import argparse
import asyncio
import ctypes
import gc
import platform
import signal
import sys
from contextlib import AsyncExitStack

from csi_driver import __version__
from csi_driver.cli import flags as cli_flags
from csi_driver.cli.metrics_server import serve_metrics
from csi_driver.cli.parser import Parser
from csi_driver.errors import FailedPrecondition
from csi_driver.logs import Log
from csi_driver.rpc.identity import Identity
from csi_driver.rpc.server import Server
from csi_driver.rpc.wire import csi_pb2 as csi

log = Log(__name__)

_M_ARENA_MAX = -8


def parser_for(mode: str) -> Parser:
    parser = Parser(f"ebs-csi {mode}", "Serve the CSI driver for Amazon EBS.")
    cli_flags.add_process_flags(parser)
    if mode != "node":
        cli_flags.add_aws_flags(parser)
        cli_flags.add_controller_flags(parser)
    if mode != "controller":
        cli_flags.add_node_flags(parser)
    return parser


def _server(flags: argparse.Namespace) -> Server:
    if not flags.enable_otel_tracing:
        return Server()
    try:
        from csi_driver.rpc import tracing
    except ModuleNotFoundError as error:
        raise FailedPrecondition("--enable-otel-tracing needs the extra ebs-csi[tracing]") from error
    return Server([tracing.interceptor()])


def _exempt_from_collection() -> None:
    """Modules and the SDK's models stay for good, and all calls wait while the collector walks them."""
    gc.freeze()


async def _serve(mode: str, flags: argparse.Namespace) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    server, check_ready = _server(flags), None
    async with AsyncExitStack() as services:
        # Imported here so that each mode pays only for its own half.
        if mode != "node":
            from csi_driver.cli.controller import controller_services

            controller = controller_services(server, flags, mode, when_connected=_exempt_from_collection)
            check_ready = await services.enter_async_context(controller)
        if mode != "controller":
            from csi_driver.cli.node import node_services

            await services.enter_async_context(node_services(server, flags))
        server.add(csi.DESCRIPTOR.services_by_name["Identity"], Identity(flags.driver_name, check_ready))
        serve_metrics(flags, controller=mode != "node")
        _exempt_from_collection()
        await server.start(flags.endpoint)
        log.info("serving", mode=mode, endpoint=flags.endpoint, version=__version__)
        await stop.wait()
        log.info("draining")
        await server.drain()
    log.info("stopped")


def main(argv: list[str]) -> int:
    mode = argv[0]
    if mode != "node":  # Probe waits this long for each thread that is busy in the SDK.
        sys.setswitchinterval(0.001)
    if platform.libc_ver()[0] == "glibc":
        # Python runs one thread at a time, so a heap for each thread only wastes memory.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    asyncio.run(_serve(mode, cli_flags.parse(parser_for(mode), argv[1:])))
    return 0
