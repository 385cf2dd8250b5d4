"""A list, read page by page, is complete or an error."""

from csi_driver.ebs.clock import SETTLE_SECONDS


async def check_list(cluster, kind, page_size):
    of_volumes = kind == "volumes"
    sidecar, method = ("attacher", "ListVolumes") if of_volumes else ("snapshotter", "ListSnapshots")
    held = cluster.cloud.volumes(roots=True) if of_volumes else cluster.cloud.snapshots()
    old_enough = [each for each in held if each.created < cluster.cloud.now() - SETTLE_SECONDS]
    listed, token, leader = [], "", cluster.leaders[sidecar]
    while True:
        answer = await cluster.ask(sidecar, method, max_entries=page_size, starting_token=token)
        if not answer.ok or cluster.leaders[sidecar] != leader:
            return
        for entry in answer.reply.entries:
            listed.append(entry.volume.volume_id if of_volumes else entry.snapshot.snapshot_id)
        if not (token := answer.reply.next_token):
            break
    assert len(listed) == len(set(listed)), f"listed twice: {listed}"
    missing = set(cluster.living(old_enough)) - set(listed)
    cluster.require(not missing, f"{method} left out {missing}")
