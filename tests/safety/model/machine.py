"""The state machine: each step starts a call or a fault, and lets a little time pass.

Nothing that is drawn depends on the state, so a step that does not apply just passes the time.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from csi_driver.demo.client import capability
from csi_driver.ebs.snapshots import FINAL_TAG
from csi_driver.sandbox.errors import AwsError
from tests.safety.model import faults
from tests.safety.model.backups import Group, Single
from tests.safety.model.claims import SHARED, Claim
from tests.safety.model.cluster import SIDECARS, Cluster
from tests.safety.model.listings import check_list
from tests.safety.simulation import Simulation
from tests.support.controller import ZONE_A, ZONE_B

_CLAIMS = 4
_ZONES = (ZONE_A, ZONE_A, ZONE_B)  # of the nodes
_CONVERGENCE_SECONDS = 3000
_HOUR = 3600

slots = st.integers(0, _CLAIMS - 1)
nodes = st.integers(0, len(_ZONES) - 1)
kinds = st.sampled_from(["plain", "clone", "last snapshot", "restore", "encrypted", "shared", "exclusive"])
zone_choices = st.sampled_from([(ZONE_A,), (ZONE_A, ZONE_B), (ZONE_B,)])
# The trouble aimed at a step, and how long to wait after it.
paces = st.tuples(
    st.lists(faults.troubles, max_size=2),
    st.sampled_from(["answer", "answer", "answer", 0, 0.1, 0.2, 0.4, 1, 2, 5, 20]),
)
_CALMLY = ((), "answer")


class Controllers(RuleBasedStateMachine):
    bound: float
    sdk: Callable
    totals: Counter  # of operations and outcomes, over all runs

    def __init__(self):
        super().__init__()
        self._stack, self.cluster, self._healthy = ExitStack(), None, False

    @initialize(data=st.data(), first=st.lists(kinds, min_size=3, max_size=3))
    def start(self, data, first):
        self.simulation = self._stack.enter_context(
            Simulation(sdk=self.sdk, **data.draw(faults.clouds(self.bound)))
        )
        self.cloud = cloud = self.simulation.cloud
        self.cluster = Cluster(self.simulation, in_bound=self.bound <= 3)
        self.nodes = [cloud.add_instance(zone=zone).id for zone in _ZONES]
        self.stranger, self.key = cloud.instances()[0].id, cloud.add_key().arn
        self.claims, self.backups, self.everything, self.listing = {}, {}, [], {}
        self.borrowed = set()  # volumes that somebody else has attached to an instance of theirs
        for slot, kind in enumerate(first):
            self._claim(slot, kind, (ZONE_A,), 0)
        self._run(self.cluster.quiet(30))
        for slot in range(2):
            self.publish(slot, 0, _CALMLY)

    def _run(self, work):
        return self.simulation.loop.run_until_complete(work)

    def _step(self, pace, aim=None, act=None):
        troubles, wait = pace
        for trouble in troubles if aim else ():
            faults.order(self.cluster, aim, *trouble)
            self.simulation.sleep(0.001)  # for a controller to start
        task = act() if act else None

        async def pause():
            with suppress(TimeoutError):
                async with asyncio.timeout(20 if wait == "answer" else wait + 0.001):
                    await (asyncio.wait([task]) if task and wait == "answer" else asyncio.Future())

        self._run(pause() if task or wait != "answer" else asyncio.sleep(0.001))

    def _with_volume(self, slot, pace, aim, act):
        """Act on the first claim from `slot` on that has a volume."""
        found = (self.claims.get((slot + step) % _CLAIMS) for step in range(_CLAIMS))
        if claim := next((each for each in found if each and each.volume_id and not each.deleted), None):
            self._step(pace, aim, lambda: act(claim))

    def _claim(self, slot, kind, zones, source):
        request = {"parameters": {}, "volume_capabilities": [capability()]}
        origin, backup = self.claims.get(source), self.backups.get(("single", source % 2))
        if kind == "clone" and origin and origin.volume_id:
            request["volume_content_source"] = {"volume": {"volume_id": origin.volume_id}}
        elif kind == "restore" and backup and backup.ids:
            request["volume_content_source"] = {"snapshot": {"snapshot_id": backup.ids[0]}}
        elif kind == "last snapshot":
            request["parameters"] = {"snapshotBeforeDelete": "true"}
        elif kind == "encrypted":
            request["parameters"] = {"kmsKeyId": self.key}
        elif kind in ("shared", "exclusive"):
            request = {"parameters": {"type": "io2", "iops": "3000"}, "volume_capabilities": [SHARED]}
        claim = self.claims[slot] = Claim(self.cluster, f"pvc-{slot}", request, zones, kind == "shared")
        self.everything.append(claim)
        return claim.create()

    @rule(slot=slots, kind=kinds, zones=zone_choices, source=slots, pace=paces)
    def create(self, slot, kind, zones, source, pace):
        free = [each for each in range(_CLAIMS) if each not in self.claims or self.claims[each].over]
        if free:
            self._step(
                pace,
                faults.COPY if kind == "clone" else faults.CREATE,
                lambda: self._claim(free[slot % len(free)], kind, zones, source),
            )

    @rule(slot=slots, kind=kinds, zones=zone_choices, source=slots, steps=st.tuples(paces, paces, paces))
    def recreate(self, slot, kind, zones, source, steps):
        self.delete(slot, True, steps[0])
        self.create(slot, kind, zones, source, steps[1])
        self.create_again(slot, False, steps[2])

    @rule(slot=slots, too_large=st.sampled_from([False, False, True]), pace=paces)
    def create_again(self, slot, too_large, pace):
        claim = self.claims.get(slot)
        if claim and not (claim.over or claim.doomed or claim.lost or claim.modified):
            larger = too_large and claim.volume_id is not None
            self._step(pace, faults.CREATE, lambda: claim.create(too_large=larger))

    @rule(slot=slots, detach_first=st.booleans(), pace=paces)
    def delete(self, slot, detach_first, pace):
        def act(claim):
            for attachment in claim.attachments.values() if detach_first else ():
                self._step(_CALMLY, act=attachment.unpublish)
            # The provisioner sees a creation through before it deletes.
            return None if claim.creating.running else claim.delete()

        self._with_volume(slot, pace, faults.DELETE, act)

    @rule(slot=slots, node=nodes, pace=paces)
    def publish(self, slot, node, pace):
        self._with_volume(slot, pace, faults.ATTACH, lambda claim: self._attachment(claim, node).publish())

    @rule(slot=slots, node=nodes, pace=paces)
    def unpublish(self, slot, node, pace):
        self._with_volume(slot, pace, faults.DETACH, lambda claim: self._attachment(claim, node).unpublish())

    @rule(slot=slots, node=nodes, first=paces, second=paces, third=paces)
    def bounce(self, slot, node, first, second, third):
        self.publish(slot, node, first)
        self.unpublish(slot, node, second)
        self.publish(slot, node, third)

    def _attachment(self, claim, node):
        return claim.attachment(self.nodes[node])

    @rule(slot=slots, by=st.integers(0, 2), pace=paces)
    def expand(self, slot, by, pace):
        self._with_volume(slot, pace, faults.MODIFY, lambda claim: claim.expand(by))

    @rule(slot=slots, changes=st.lists(st.tuples(st.booleans(), paces), min_size=1, max_size=2))
    def modify(self, slot, changes):
        def act(iops, tag, claim):
            return None if claim.creating.running else claim.modify(iops, tag)

        for faster, pace in changes:
            iops, tag = (4000, "gold") if faster else (3000, "silver")
            self._with_volume(slot, pace, faults.MODIFY, partial(act, iops, tag))

    @rule(slot=slots, number=st.integers(0, 1), fast=st.booleans(), pace=paces)
    def snapshot(self, slot, number, fast, pace):
        parameters = {"fastSnapshotRestoreAvailabilityZones": ZONE_A} if fast else {}
        self._with_volume(
            slot,
            pace,
            faults.SNAPSHOT,
            lambda claim: self._back_up(("single", number), Single, [claim.volume_id], parameters),
        )

    @rule(node=nodes, most=st.integers(1, 3), pace=paces)
    def snapshot_group(self, node, most, pace):
        for each in (self.nodes[node], self.nodes[0]):
            asked = [c.volume_id for c in self.claims.values() if each in c.attachments and not c.deleted]
            there = [volume_id for volume_id in asked if self.cloud.attachments(volume_id, each)]
            if sources := (there or asked)[:most]:
                self._step(pace, faults.GROUP, partial(self._back_up, ("group", 0), Group, sources, {}))
                return

    def _back_up(self, place, kind, sources, parameters):
        """Take a new one, or ask again for the one that has the name."""
        if place not in self.backups or self.backups[place].over:
            self.backups[place] = kind(self.cluster, "{}-{}".format(*place), sources, parameters)
        return None if self.backups[place].doomed else self.backups[place].take()

    @rule(place=st.sampled_from([("single", 0), ("single", 1), ("group", 0)]), pace=paces)
    def delete_snapshot(self, place, pace):
        if (backup := self.backups.get(place)) and backup.ids and not (backup.taking.running or backup.over):
            self._step(pace, faults.DISCARD, backup.delete)

    @rule(kind=st.sampled_from(["volumes", "snapshots"]), page=st.sampled_from([0, 2, 5]), pace=paces)
    def list_all(self, kind, page, pace):
        if kind not in self.listing or self.listing[kind].done():
            self.listing[kind] = self.cluster.spawn(check_list(self.cluster, kind, page))
            self._step(pace, act=lambda: self.listing[kind])

    @rule(action=st.sampled_from(faults.ACTIONS), fault=faults.call_faults)
    def spoil_calls(self, action, fault):
        faults.spoil_calls(self.cluster, action, *fault)

    @rule(sidecar=st.sampled_from(SIDECARS), how=faults.losses, pace=paces)
    def interrupt(self, sidecar, how, pace):
        if sidecar in self.cluster.calls.values():
            self._step(pace, act=lambda: self.cluster.lose(sidecar, how))

    @rule(node=nodes, forgotten=st.booleans(), pace=paces)
    def terminate(self, node, forgotten, pace):
        old, self.nodes[node] = self.nodes[node], self.cloud.add_instance(zone=_ZONES[node]).id
        self.cluster.fault("instance terminated", old)
        (self.cloud.remove_instance if forgotten else self.cloud.terminate_instance)(old)
        for claim in self.everything:
            if attachment := claim.attachments.get(old):
                attachment.disturb(for_good=True)
                self._step(pace, faults.DETACH, None if claim.deleted else attachment.unpublish)

    @rule(slot=slots, what=st.sampled_from(["detach", "borrow", "return", "grow", "remove"]), pace=paces)
    def meddle(self, slot, what, pace):
        """Somebody changes a volume in the console."""

        def act(claim):
            with suppress(AwsError):
                if claim.volume and self._meddle(claim, what):
                    self.cluster.fault("changed behind its back", what, claim.volume_id)

        self._with_volume(slot, pace, None, act)

    def _meddle(self, claim, what):
        volume, call = claim.volume, self.cloud.call
        if what == "detach" and (held := [a for a in volume.attachments if a.instance_id != self.stranger]):
            claim.attachment(held[0].instance_id).disturb()
            return call("DetachVolume", VolumeId=volume.id, InstanceId=held[0].instance_id, Force=True)
        if what == "borrow" and volume.id not in self.borrowed and not volume.attachments:
            device = f"/dev/sd{chr(ord('f') + len(self.everything) % 20)}"
            call("AttachVolume", VolumeId=volume.id, InstanceId=self.stranger, Device=device)
            self.borrowed.add(volume.id)
            return True
        if what == "return" and volume.id in self.borrowed:
            self.borrowed.remove(volume.id)
            return call("DetachVolume", VolumeId=volume.id, InstanceId=self.stranger)
        if what == "grow":
            return call("ModifyVolume", VolumeId=volume.id, Size=volume.size + 1)
        if what == "remove" and not claim.creating.running:
            claim.vanish()
            return True
        return False

    @rule(what=st.sampled_from(["calm", "tokens forgotten", "key unusable", "key mended"]))
    def change_the_account(self, what):
        if what == "calm":
            self.cloud.clear_faults()
        elif what == "key mended":
            self.cloud.update_key(self.key, usable=True)
        else:
            self.cluster.fault(what)
            self.cloud.forget_tokens() if "tokens" in what else self.cloud.update_key(self.key, usable=False)

    @invariant()
    def promises_hold(self):
        self._healthy = False
        with self.cluster.telling_the_story():
            self.cluster.check()
            for claim in self.everything:
                claim.check()
        self._healthy = True

    def teardown(self):
        with self._stack:
            if self._healthy:
                with self.cluster.telling_the_story():
                    self._converge()
                self.totals.update(self.cluster.counts)
                self.totals["runs"] += 1
                self.totals["AWS calls"] += self.cloud.count()

    def _finish(self, *tasks):
        assert self._run(self.cluster.quiet(_CONVERGENCE_SECONDS)), "retries do not converge"
        self.promises_hold()
        for task in tasks:
            assert task.result().ok, f"with no fault left: {task.result()}"

    def _converge(self):
        """Faults stop. Every retry must end, everything must work again, and nothing may be left."""
        cloud, cluster = self.cloud, self.cluster
        cluster.note("FAULTS STOP")
        cloud.clear_faults()
        cloud.update_key(self.key, usable=True)
        self.simulation.release()
        for volume_id in self.borrowed:
            with suppress(AwsError):
                cloud.call("DetachVolume", VolumeId=volume_id, InstanceId=self.stranger)
        self.simulation.sleep(90)
        cloud.resume()  # A detach that had stalled may have gone on to be busy.
        if not self._run(cluster.quiet(120)):
            cloud.jump(24 * _HOUR)  # EC2 allows a volume four changes a day.
        self._finish()
        self.simulation.sleep(15)
        claims = [claim for claim in self.claims.values() if claim.volume_id]
        self._finish(*(each.unpublish() for claim in claims for each in claim.attachments.values()))
        self.simulation.sleep(15)  # Beyond the bound, a delete may be refused for an attachment that is gone.
        unused = [slot for slot, claim in self.claims.items() if claim.over]
        self._finish(*(self._claim(slot, "plain", (ZONE_A,), 0) for slot in unused))
        self._finish(*(claim.delete() for claim in self.claims.values()))
        self._finish(*(each.delete() for each in self.backups.values() if each.ids and not each.deleted))
        for call in cloud.calls("DetachVolume"):
            assert not call.params.get("Force") and call.params["InstanceId"] != self.stranger
        if self._left():
            cloud.jump(2 * _HOUR)  # The sweep takes an abandoned temporary snapshot after one.
            self.simulation.sleep(700)
        cluster.require(not self._left(), f"leaked: {self._left()}")

    def _left(self):
        snapshots = [each for each in self.cloud.snapshots() if FINAL_TAG not in each.tags]
        return self.cluster.living(self.cloud.volumes() + snapshots)


def machine(bound, sdk, totals):
    """The machine for reads that trail by up to `bound` seconds, counting into `totals`."""
    return type("Controllers", (Controllers,), {"bound": bound, "sdk": staticmethod(sdk), "totals": totals})
