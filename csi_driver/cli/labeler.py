"""`ebs-csi metadataLabeler`: keep each Node labelled with its ENI and volume counts, until SIGTERM."""

import argparse
import asyncio
import signal
from collections.abc import Sequence
from contextlib import suppress

from csi_driver.cli import aws as cli_aws
from csi_driver.cli import flags as cli_flags
from csi_driver.cli.metrics_server import serve_metrics
from csi_driver.cli.parser import Parser
from csi_driver.ebs import instances
from csi_driver.ids import InstanceId
from csi_driver.kube.client import connect
from csi_driver.kube.labeler import Labeler, Slots


async def _label(flags: argparse.Namespace) -> None:
    async with connect(flags.kubeconfig) as client, cli_aws.connect(flags) as aws:

        async def describe(instance_ids: Sequence[InstanceId]) -> dict[InstanceId, Slots]:
            return {
                each.id: Slots(
                    each.eni_count,
                    [volume for name, volume in each.volumes.items() if name != each.root_device],
                )
                for each in await instances.describe(aws, instance_ids)
            }

        serve_metrics(flags)
        labelling = asyncio.create_task(Labeler(client, describe, flags.driver_name).run())
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, labelling.cancel)
        with suppress(asyncio.CancelledError):
            await labelling


def main(argv: list[str]) -> int:
    parser = Parser("ebs-csi metadataLabeler", "Label Nodes with their ENI and volume counts.")
    cli_flags.add_process_flags(parser)
    cli_flags.add_aws_flags(parser)
    asyncio.run(_label(cli_flags.parse(parser, argv)))
    return 0
