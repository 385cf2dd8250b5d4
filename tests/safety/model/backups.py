"""Snapshots and group snapshots, from taking to deletion."""

from csi_driver.ebs.snapshot_groups import id_for
from csi_driver.ebs.snapshots import GROUP_TAG
from tests.safety.model.cluster import Work


class Backup:
    def __init__(self, cluster, name, sources, parameters):
        self.cluster, self.cloud, self.name = cluster, cluster.cloud, name
        self.sources, self.parameters = sorted(sources), parameters
        self.ids, self.doomed, self.deleted = [], False, False
        self.taking, self.deleting = Work(cluster), Work(cluster)

    @property
    def over(self):
        """The name may be used again. EC2 goes on showing a pending snapshot that has been deleted."""
        ended = self.deleted or not (self.ids or self.taking.running)
        return ended and not self.deleting.running and not any(each.delete_when_done for each in self.held())

    def take(self):
        async def attempt():
            answer = await self.ask_to_take()
            if answer.ok:
                self._taken(self.members(answer.reply))
            elif answer.final and (left := self.cluster.living(self.held())):
                # The one final code that leaves something: it names the snapshot that EC2 failed to take.
                failed = [each.id for each in self.held() if each.state == "error"]
                named = any(each in answer.message for each in failed)
                self.cluster.require(named, f"a final code, though {left} exists: {answer}")
                self.ids = self.ids or left
            return answer

        return self.taking.start(attempt)

    def _taken(self, members):
        require, ids = self.cluster.require, sorted(each.snapshot_id for each in members)
        require(self.ids in ([], ids), f"{self.name} was given {self.ids} and {ids}")
        self.ids = ids
        for member in members:
            self.cluster.receive(member.snapshot_id)
            if true := self.cloud.snapshot(member.snapshot_id):
                assert true.volume_id == member.source_volume_id
                assert true.state == "completed" or not member.ready_to_use
                assert true.fast_restores or not self.parameters
        assert sorted(each.source_volume_id for each in members) == self.sources
        require(self.cluster.living(self.held()) == ids, f"{self.name} has a spare: {self.held()}")
        require(len({each.creation_time.ToMilliseconds() for each in members}) == 1, "not one instant")

    def delete(self):
        async def attempt():
            if (answer := await self.ask_to_delete()).ok:
                self.cluster.require(not any(map(self.cluster.alive, self.ids)), f"{self.ids} still exists")
                self.deleted = True
            return answer

        self.doomed = True
        self.cluster.released.update(self.ids)
        return self.deleting.start(attempt)


class Single(Backup):
    def held(self):
        return self.cloud.snapshots(name=self.name)

    def ask_to_take(self):
        return self.cluster.ask(
            "snapshotter",
            "CreateSnapshot",
            name=self.name,
            source_volume_id=self.sources[0],
            parameters=self.parameters,
        )

    def members(self, reply):
        return [reply.snapshot]

    def ask_to_delete(self):
        return self.cluster.ask("snapshotter", "DeleteSnapshot", snapshot_id=self.ids[0])


class Group(Backup):
    def held(self):
        return self.cloud.snapshots({GROUP_TAG: id_for(self.name)})

    def ask_to_take(self):
        return self.cluster.ask(
            "snapshotter",
            "CreateVolumeGroupSnapshot",
            name=self.name,
            source_volume_ids=self.sources,
            parameters=self.parameters,
        )

    def members(self, reply):
        return reply.group_snapshot.snapshots

    def ask_to_delete(self):
        return self.cluster.ask(
            "snapshotter",
            "DeleteVolumeGroupSnapshot",
            group_snapshot_id=id_for(self.name),
            snapshot_ids=self.ids,
        )
