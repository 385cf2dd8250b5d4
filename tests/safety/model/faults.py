"""The trouble that the state machine can order for AWS calls and for EC2's steps."""

from typing import NamedTuple

from hypothesis import strategies as st


class Aim(NamedTuple):
    """Where trouble can hit one kind of request."""

    sidecar: str
    change: str
    read: str
    step: str | None = None


CREATE = Aim("provisioner", "CreateVolume", "DescribeVolumes", "create")
COPY = Aim("provisioner", "CopyVolumes", "DescribeVolumes", "create")
DELETE = Aim("provisioner", "DeleteVolume", "DescribeVolumes", "delete")
ATTACH = Aim("attacher", "AttachVolume", "DescribeVolumes", "attach")
DETACH = Aim("attacher", "DetachVolume", "DescribeVolumes", "detach")
MODIFY = Aim("resizer", "ModifyVolume", "DescribeVolumesModifications", "modify")
SNAPSHOT = Aim("snapshotter", "CreateSnapshot", "DescribeSnapshots", "snapshot")
GROUP = Aim("snapshotter", "CreateSnapshots", "DescribeSnapshots", "snapshot")
DISCARD = Aim("snapshotter", "DeleteSnapshot", "DescribeSnapshots")
ACTIONS = (
    *("DescribeVolumes", "DescribeSnapshots", "DescribeInstances", "DescribeAvailabilityZones"),
    *("DescribeInstanceTypes", "CreateTags", "EnableFastSnapshotRestores", "CopyVolumes", "CreateVolume"),
    *("CreateSnapshot", "DeleteSnapshot", "DeleteVolume", "DetachVolume"),
)

# Each is given the simulation, an action and a severity from 1 to 12.
CALL_FAULTS = {
    "throttled": lambda sim, action, n: sim.cloud.throttle(action, times=n),
    "server error": lambda sim, action, n: sim.cloud.fail(action, times=1 + n // 2),
    "denied": lambda sim, action, n: sim.cloud.deny(action, times=1 + n // 4),
    "reply lost": lambda sim, action, n: sim.cloud.lose_reply(action, times=1 + n // 3),
    "error after success": lambda sim, action, n: sim.cloud.lose_reply(action, code="InternalError"),
    "no answer": lambda sim, action, n: sim.cloud.hang(action, n),
    "reply late": lambda sim, action, n: sim.cloud.delay(action, n / 2, reply=True),
    "request late": lambda sim, action, n: sim.hold_up(action, 1.5 * n),
}
PROFILES = (
    {},
    {"create": 0.4, "attach": 1, "detach": 1.5, "snapshot": 1, "modify": 0.3, "optimize": 1},
    {"attach": 4, "detach": 8, "snapshot": 40, "delete": 6, "initialize": 3},
)


call_faults = st.tuples(st.sampled_from(sorted(CALL_FAULTS)), st.integers(1, 12))
losses = st.sampled_from(["leadership moves", "controller killed", "calls cancelled"])
troubles = st.one_of(
    st.tuples(st.just("change"), call_faults),
    st.tuples(st.just("read"), call_faults),
    st.tuples(st.just("step"), st.sampled_from([None, 3, 20, 120])),
    st.tuples(st.sampled_from(["before", "after"]), losses),
    st.tuples(st.just("first"), st.sampled_from(["leadership moves", "controller killed"])),
)


def spoil_calls(cluster, action, kind, severity):
    cluster.fault(kind, action, severity)
    CALL_FAULTS[kind](cluster.simulation, action, severity)


def order(cluster, aim, where, what):
    """Aim one of `troubles` at the request that is about to be made."""
    cloud = cluster.cloud
    if where in ("change", "read"):
        spoil_calls(cluster, getattr(aim, where), *what)
    elif where == "first":
        cluster.lose(aim.sidecar, what)
    elif where != "step":
        getattr(cloud, where)(aim.change, lambda _: cluster.lose(aim.sidecar, what))
    elif aim.step and what:
        cluster.fault("step stalls", aim.step, what)
        cloud.stall(aim.step, seconds=what)
    elif aim.step not in (None, "delete"):
        cluster.fault("step ends badly", aim.step)
        cloud.spoil(aim.step)


@st.composite
def clouds(draw, bound):
    """Sandbox settings under which reads trail by at most `bound` seconds, all causes together."""
    lag, backward, hidden = draw(
        st.sampled_from([(1, 0, 0), (0, 1, 0), (0.5, 0.5, 0), (0, 0, 1), (0.3, 0.4, 0.3), (0.1, 0, 0)])
    )
    return {
        "seed": draw(st.integers(0, 2**32)),
        "profile": {"base": "typical", "unseen": 0, **draw(st.sampled_from(PROFILES))},
        "read_lag": lag * bound,
        "backward_reads": backward * bound,
        "hide_new": hidden * bound,
        "token_per_zone": draw(st.booleans()),
        "whole_second_attach_times": draw(st.booleans()),
        # Pages of different ages can show the later of two volumes without the earlier: see the guarantees.
        "page_size": None if backward else draw(st.sampled_from([None, 3])),
    }
