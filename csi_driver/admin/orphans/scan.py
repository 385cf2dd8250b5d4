"""Finds a cluster's volumes and snapshots that nothing refers to, and says which must stay all the same."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from csi_driver import tags
from csi_driver.admin import ownership
from csi_driver.admin.findings import age_text, some
from csi_driver.admin.orphans import witness
from csi_driver.admin.site import Site
from csi_driver.ebs import snapshots, volumes
from csi_driver.ebs.clone_snapshots import TEMPORARY_TAG
from csi_driver.errors import NotFound
from csi_driver.kube.references import References
from csi_driver.resources import Snapshot, Volume

_SOURCE_OF_A_COPY = "vol-ffffffff"


@dataclass(frozen=True, slots=True)
class Rules:
    min_age: float
    cluster_gone: bool
    include_backups: bool
    only: Collection[str]  # IDs; empty for all


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    kind: Literal["volume", "snapshot"]
    size_gib: int
    created: str
    age_seconds: int
    made_for: str
    status: Literal["orphan", "kept", "deleted", "failed"]
    note: str


@dataclass(frozen=True, slots=True)
class Report:
    cluster_id: str
    region: str
    server: str | None  # of the cluster that was asked
    warning: str | None  # while there is one, everything is kept
    items: list[Item]


@dataclass(frozen=True, slots=True)
class Judge:
    site: Site
    cluster_id: str
    rules: Rules
    references: References
    being_restored: Collection[str | None] = ()
    doubt: str | None = None

    def referrer(self, resource: Volume | Snapshot) -> str | None:
        found, marks = self.references, resource.tags
        if isinstance(resource, Volume):
            return found.to_volume(resource)
        return (
            found.by_id.get(resource.id)
            or found.by_id.get(marks.get(snapshots.GROUP_TAG, ""))
            or found.awaiting(marks.get(tags.SNAPSHOT_NAME))
            or found.awaiting(marks.get(TEMPORARY_TAG))
        )

    def reason_to_keep(self, resource: Volume | Snapshot) -> str | None:
        marks = resource.tags
        if referrer := self.referrer(resource):
            return f"{referrer} refers to it"
        if not ownership.is_owned(marks, self.cluster_id):
            return f"tagged {marks.get(tags.cluster_key(self.cluster_id)) or 'for no cluster'}, not owned"
        if others := ownership.other_clusters(marks, self.cluster_id):
            return f"also tagged for cluster {some(others)}"
        if (
            reason := _volume_stays(resource)
            if isinstance(resource, Volume)
            else self._snapshot_stays(resource)
        ):
            return reason
        if self.site.aws.age(resource.created) < self.rules.min_age:
            return f"newer than {age_text(self.rules.min_age)} (--min-age)"
        return self.doubt and "the cluster ID may be shared"

    def _snapshot_stays(self, snapshot: Snapshot) -> str | None:
        if snapshot.state not in ("completed", "error"):
            return f"still {snapshot.state}"
        if snapshot.id in self.being_restored:
            return "a volume is being made from it"
        if snapshot.volume_id == _SOURCE_OF_A_COPY:
            return "a copy, which the driver did not make"
        if self.rules.include_backups or TEMPORARY_TAG in snapshot.tags:
            return None
        if snapshots.FINAL_TAG in snapshot.tags:
            return "the last snapshot of a deleted volume (--include-backups)"
        if self.references.has_velero:
            return "a Velero backup may refer to it (--include-backups)"
        return None

    def item(self, resource: Volume | Snapshot) -> Item:
        marks, reason = resource.tags, self.reason_to_keep(resource)
        claim = tags.PVC_NAME in marks and f"{marks.get(tags.PVC_NAMESPACE, '')}/{marks[tags.PVC_NAME]}"
        return Item(
            id=resource.id,
            kind="volume" if isinstance(resource, Volume) else "snapshot",
            size_gib=resource.size_gib,
            created=resource.created.isoformat(timespec="seconds"),
            age_seconds=max(0, int(self.site.aws.age(resource.created))),
            made_for=claim or marks.get(tags.SNAPSHOT_NAME) or ownership.provisioned_as(marks) or "",
            status="kept" if reason else "orphan",
            note=reason or _remark(resource),
        )


def _volume_stays(volume: Volume) -> str | None:
    if volume.attachments:
        return f"attached to {volume.holders}"
    if volume.state not in ("available", "error"):
        return f"still {volume.state}"
    if ownership.is_adopted(volume.tags):
        return "adopted; `ebs-csi release` undoes that"
    return None


def _remark(resource: Volume | Snapshot) -> str:
    if isinstance(resource, Volume):
        return "gets a last snapshot first" if tags.SNAPSHOT_BEFORE_DELETE in resource.tags else ""
    if TEMPORARY_TAG in resource.tags:
        return "left by a clone to another zone"
    if snapshots.FINAL_TAG in resource.tags:
        return f"the last snapshot of {resource.volume_id}"
    group = resource.tags.get(snapshots.GROUP_TAG)
    return f"of {resource.volume_id}" + (f", in {group}" if group else "")


def is_the_drivers(resource: Volume | Snapshot) -> bool:
    """Backup tools copy a volume's tags to their snapshots of it, but never add the snapshot's name."""
    if isinstance(resource, Snapshot):
        return tags.SNAPSHOT_NAME in resource.tags
    return not resource.gone and bool(
        ownership.provisioned_as(resource.tags) or ownership.is_adopted(resource.tags)
    )


async def _tagged(site: Site, cluster_id: str) -> tuple[list[Volume], list[Snapshot]]:
    where, count = {"tag-key": [tags.cluster_key(cluster_id)]}, 0

    def counted(resource: Volume | Snapshot) -> bool:
        nonlocal count
        site.progress(f"read {(count := count + 1):,} volumes and snapshots")
        return is_the_drivers(resource)

    async def of_volumes() -> list[Volume]:
        return [each async for each in volumes.describe(site.aws, where, many=True) if counted(each)]

    async def of_snapshots() -> list[Snapshot]:
        return [each async for each in snapshots.describe(site.aws, where, many=True) if counted(each)]

    return await asyncio.gather(of_volumes(), of_snapshots())


async def scan(site: Site, rules: Rules) -> Report:
    gone = rules.cluster_gone
    cluster_id = (site.target.cluster_id or "") if gone else await site.cluster_id()
    if gone:
        await witness.check_gone(site, cluster_id)
    # EC2 comes first: whatever it shows was asked for by an object that the later read will find.
    all_volumes, all_snapshots = await _tagged(site, cluster_id)
    references = await witness.read_references(site, gone=gone)
    unreferenced = [volume for volume in all_volumes if not references.to_volume(volume)]
    if gone:
        doubt = witness.twin(cluster_id, unreferenced, ())
    else:
        await witness.check_live(site, cluster_id, all_volumes, references)
        doubt = witness.twin(cluster_id, unreferenced, await site.nodes())
        doubt = doubt or await witness.foreign_node(site, cluster_id)
    restoring = {volume.snapshot_id for volume in all_volumes if volume.state == "creating"}
    judge = Judge(site, cluster_id, rules, references, restoring, doubt)
    resources: list[Volume | Snapshot] = [*all_volumes, *all_snapshots]
    if unknown := sorted(set(rules.only) - {each.id for each in resources}):
        raise NotFound(f"the driver of cluster {cluster_id} has no {some(unknown)} in {await site.region()}")
    items = [
        judge.item(each)
        for each in resources
        if (each.id in rules.only if rules.only else not judge.referrer(each))
    ]
    items.sort(key=lambda item: (item.status != "orphan", item.kind != "volume", item.created, item.id))
    reader = await witness.successor(site)
    return Report(cluster_id, await site.region(), reader.server if reader else None, doubt, items)
