"""What `orphans` finds, and above all what it leaves alone."""

import io
import json
import sys
import uuid

import pytest

from csi_driver import tags
from csi_driver.ebs.clone_snapshots import TEMPORARY_TAG
from csi_driver.ebs.snapshots import FINAL_TAG, GROUP_TAG
from tests.admin import objects as k8s
from tests.admin.objects import CLUSTER, DAY, snapshot_tags, volume_tags

DELETE = ("orphans", "--delete", "--yes", "-o", "json")
GONE = (*DELETE, "--cluster-gone", "--cluster-id", CLUSTER)


@pytest.fixture
def volume(cloud):
    def add(more=None, name="pvc-old", **fields):
        return cloud.add_volume(tags=volume_tags(name) | (more or {}), **{"age": 3.5 * DAY} | fields).id

    return add


@pytest.fixture
def snapshot(cloud):
    source = cloud.add_volume().id

    def add(more=None, name="snapshot-old", **fields):
        marks = snapshot_tags(name) | (more or {})
        return cloud.add_snapshot(**{"volume_id": source, "age": 3.5 * DAY, "tags": marks} | fields).id

    return add


@pytest.fixture
def exists(cloud):
    return lambda id: (cloud.volume if id.startswith("vol") else cloud.snapshot)(id) is not None


def items(result):
    return {item["id"]: item for item in result.json["items"]}


def on_terminal(monkeypatch, answer):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def readline(self):
            return answer()

    monkeypatch.setattr(sys, "stdin", Terminal())


def test_it_reports_age_and_size_and_changes_nothing(cli, cloud, volume, snapshot):
    lost, left = volume({tags.PVC_NAME: "data", tags.PVC_NAMESPACE: "shop"}, size=20), snapshot()
    result = cli("orphans")
    assert result.status == 3
    rows = {line.split()[0]: line.split() for line in result.out.splitlines()}
    assert rows[lost] == [lost, "20Gi", "3d", "shop/data", "orphan", "-"]
    assert rows[left][4] == "orphan"
    assert "orphan: 2 (21 GiB)" in result.out
    assert all(action.startswith("Describe") for action in cloud.counts())


def test_it_deletes_when_told_and_then_finds_nothing(cli, cloud, volume, snapshot, exists):
    cloud.configure(page_size=5, empty_pages=True)
    lost = [volume(name=f"pvc-{n}") for n in range(12)] + [snapshot(), snapshot({TEMPORARY_TAG: "pvc-x"})]
    in_tree = cloud.add_volume(
        tags={tags.cluster_key(CLUSTER): "owned", tags.PV_NAME: "pvc-1"}, age=2 * DAY
    ).id
    result = cli(*DELETE)
    assert result.status == 0
    assert {id: item["status"] for id, item in items(result).items()} == dict.fromkeys(
        [*lost, in_tree], "deleted"
    )
    assert not any(map(exists, [*lost, in_tree]))
    assert "No orphans" in cli("orphans").out


def test_named_ids_limit_the_deletion(cli, volume, exists):
    chosen, other = volume(), volume()
    assert cli(*DELETE, f" {chosen.upper()}").status == 0
    assert (exists(chosen), exists(other)) == (False, True)
    assert cli(*DELETE, other, chosen).status == 1
    assert exists(other)


VOLUME_REFERENCES = {
    "PV": lambda id, uid: k8s.pv("pv", k8s.csi(id)),
    "released PV": lambda id, uid: k8s.pv("pv", k8s.csi(id), "gone", phase="Released"),
    "URL handle": lambda id, uid: k8s.pv("pv", k8s.csi(f" aws://us-east-1a/{id.upper()}")),
    "in-tree PV": lambda id, uid: k8s.pv("pv", k8s.in_tree(f"aws:///{id}")),
    "other driver name": lambda id, uid: k8s.pv("pv", k8s.csi(id, "ebs.csi.eks.amazonaws.com")),
    "inline pod volume": lambda id, uid: k8s.pod(source=k8s.in_tree(id)),
    "inline attachment": lambda id, uid: k8s.attachment("node-1", {"inlineVolumeSpec": k8s.csi(id)}),
    "pending claim": lambda id, uid: (
        k8s.claim("other") | {"metadata": {"name": "o", "namespace": "n", "uid": uid}}
    ),
    "pending claim by name": lambda id, uid: k8s.claim("data"),
    "lost claim": lambda id, uid: k8s.claim("data", "deleted-pv", "Lost"),
    "snapshot not yet taken": lambda id, uid: k8s.content("c", {"volumeHandle": id}),
    "group not yet taken": lambda id, uid: k8s.content("c", {"volumeHandles": [id]}, group=True),
}


@pytest.mark.parametrize("reference", VOLUME_REFERENCES)
def test_a_volume_that_is_referred_to_is_no_orphan(cli, api, volume, exists, reference):
    uid = str(uuid.uuid4())
    used, lost = volume({tags.PVC_NAME: "data", tags.PVC_NAMESPACE: "shop"}, f"pvc-{uid}"), volume()
    api.add(VOLUME_REFERENCES[reference](used, uid))
    assert list(items(cli(*DELETE))) == [lost]
    assert exists(used)


GROUP = f"group-{'a' * 32}"
SNAPSHOT_REFERENCES = {
    "status handle": lambda id, uid: k8s.content("c", {"volumeHandle": "vol-1"}, {"snapshotHandle": id}),
    "spec handle": lambda id, uid: k8s.content("c", {"snapshotHandle": id}),
    "handle not written": lambda id, uid: k8s.content("c", {"volumeHandle": "vol-1"}, uid=uid),
    "group handle": lambda id, uid: k8s.content("c", {}, {"volumeGroupSnapshotHandle": GROUP}, group=True),
    "group member": lambda id, uid: k8s.content(
        "c", {"groupSnapshotHandles": {"volumeSnapshotHandles": [id]}}, group=True
    ),
    "group handle not written": lambda id, uid: k8s.content("c", {"volumeHandles": []}, uid=uid, group=True),
}


@pytest.mark.parametrize("reference", SNAPSHOT_REFERENCES)
def test_a_snapshot_that_is_referred_to_is_no_orphan(cli, api, snapshot, exists, reference):
    uid = str(uuid.uuid4())
    used, lost = snapshot({GROUP_TAG: GROUP}, f"snapshot-{uid}"), snapshot()
    api.add(SNAPSHOT_REFERENCES[reference](used, uid))
    assert list(items(cli(*DELETE))) == [lost]
    assert exists(used)


def test_a_pending_clone_keeps_its_temporary_snapshot(cli, api, snapshot):
    api.add(claim := k8s.claim())
    snapshot({TEMPORARY_TAG: f"pvc-{claim['metadata']['uid']}"}, "clone-of-it")
    assert items(cli(*DELETE)) == {}


def test_references_on_a_later_page_count(cli, api, volume):
    api.page_size = 2
    api.add(*(k8s.pv(f"pv-{n}", k8s.csi(volume())) for n in range(5)))
    assert items(cli(*DELETE)) == {}


def test_what_is_kept_says_why(cli, cloud, instance, volume, snapshot, exists):
    restored = snapshot()
    reasons = {
        volume(attached_to=instance.id): f"attached to {instance.id}",
        volume(age=DAY - 60): "newer than",
        snapshot(age=60): "newer than",
        volume({tags.cluster_key(CLUSTER): "shared"}): "tagged shared",
        snapshot({tags.cluster_key(CLUSTER): "shared"}): "tagged shared",
        volume({tags.cluster_key("next"): "shared"}): "cluster next",
        volume({tags.CLUSTER_NAME: "other"}): "cluster other",
        volume(state="creating", snapshot_id=restored): "still creating",
        restored: "a volume is being made",
        snapshot(state="pending"): "still pending",
        snapshot(volume_id=None): "a copy",
        snapshot({FINAL_TAG: "vol-1"}): "last snapshot",
    }
    result = cli(*DELETE)
    assert result.status == 0
    for id, reason in reasons.items():
        assert (items(result)[id]["status"], exists(id)) == ("kept", True), reason
        assert reason in items(result)[id]["note"]


def test_what_the_driver_did_not_make_for_this_cluster_is_not_listed(cli, cloud):
    old = {"age": 9 * DAY}
    cloud.add_volume(tags=volume_tags(cluster="prod-2"), **old)
    cloud.add_volume(tags=volume_tags(cluster=""), **old)
    etcd = cloud.add_volume(tags={tags.cluster_key(CLUSTER): "owned", "k8s.io/etcd/main": "a"}, **old)
    cloud.add_snapshot(etcd.id, tags=volume_tags(), **old)  # as a backup tool copies a volume's tags
    assert items(cli(*DELETE)) == {}


def test_backups_go_only_when_included(cli, api, snapshot, exists):
    api.add(k8s.made("Backup", "nightly", "velero"))
    final, velero = snapshot({FINAL_TAG: "vol-1"}), snapshot()
    assert "Velero" in items(cli(*DELETE))[velero]["note"]
    assert exists(final) and exists(velero)
    assert cli(*DELETE, "--include-backups").status == 0
    assert not exists(final) and not exists(velero)


def test_a_class_that_asked_for_a_last_snapshot_gets_one(cli, cloud, volume, exists):
    lost = volume({tags.SNAPSHOT_BEFORE_DELETE: "true"})
    assert cli(*DELETE).status == 0
    assert not exists(lost)
    assert [each.volume_id for each in cloud.snapshots(tags={FINAL_TAG: lost})] == [lost]


def test_snapshots_in_an_ami_or_locked_fail_alone(cli, cloud, volume, snapshot, exists):
    in_ami, locked, lost = snapshot(image_id="ami-12345678"), snapshot(), volume()
    cloud.call("LockSnapshot", SnapshotId=locked, LockMode="governance", LockDuration=5)
    result = cli(*DELETE)
    assert result.status == 1
    assert [items(result)[id]["status"] for id in (in_ami, locked, lost)] == ["failed", "failed", "deleted"]
    assert "deregister the AMI" in items(result)[in_ami]["note"]
    assert "lock" in items(result)[locked]["note"].lower()
    assert exists(in_ami) and exists(locked)


@pytest.mark.parametrize(
    ("resource", "status", "words"),
    [
        ("persistentvolumes", 403, "list persistentvolumes"),
        ("persistentvolumes", lambda query: "continue" in query and 410, "410"),
        ("volumesnapshotcontents", 404, "volumesnapshotcontents"),
        ("volumesnapshotcontents", 403, "list volumesnapshotcontents.snapshot.storage.k8s.io"),
        ("volumeattachments", 500, "500"),
    ],
)
def test_a_list_that_fails_is_an_error(cli, api, volume, exists, resource, status, words):
    api.page_size, api.refusals[resource], lost = 1, status, volume()
    api.add(k8s.pv("a", k8s.csi("vol-1")), k8s.pv("b", k8s.csi("vol-2")), k8s.content("c", {}))
    result = cli(*DELETE)
    assert (result.status, result.out, exists(lost)) == (1, "", True)
    assert words in result.err


def test_an_unreachable_cluster_is_an_error(cli, api, volume, exists):
    lost = volume()
    api.close()
    result = cli(*DELETE, "--cluster-id", CLUSTER)
    assert (result.status, result.out, exists(lost)) == (1, "", True)
    assert "cannot reach Kubernetes" in result.err


def test_a_cluster_with_another_id_is_refused(cli, api, volume, exists):
    lost = volume()
    api.add(k8s.controller(cluster="staging"), k8s.pv("pvc-restored", k8s.csi(volume(name="pvc-restored"))))
    result = cli(*DELETE, "--cluster-id", CLUSTER)
    assert (result.status, exists(lost)) == (1, True)
    assert "is 'staging', not 'prod'" in result.err


def test_a_cluster_without_a_controller_must_show_a_pv_of_its_own(cli, api, volume, exists):
    api.objects["pods"].clear()
    lost = volume()
    api.add(k8s.pv("borrowed", k8s.csi(volume())))
    assert "give --cluster-id" in cli(*DELETE).err
    assert "nothing shows" in cli(*DELETE, "--cluster-id", CLUSTER).err
    assert exists(lost)
    api.add(k8s.pv("pvc-mine", k8s.csi(volume(name="pvc-mine"))))
    assert list(items(cli(*DELETE, "--cluster-id", CLUSTER))) == [lost]


def test_a_namesake_in_another_account_is_refused(cli, cloud, instance, volume, exists):
    theirs = volume()
    cloud.remove_instance(instance.id)
    result = cli(*DELETE)
    assert (result.status, exists(theirs)) == (1, True)
    assert "no node and no volume in this AWS account" in result.err


def test_a_second_cluster_with_the_same_id_stops_all_deletion(cli, cloud, volume, exists):
    idle, in_use = volume(), volume(attached_to=cloud.add_instance().id)
    result = cli(*DELETE)
    assert (result.status, exists(idle)) == (1, True)
    assert in_use in result.json["warning"]


def test_so_does_its_node_when_none_of_its_volumes_is_attached(cli, cloud, instance, volume, exists):
    marks = {tags.cluster_key(CLUSTER): "owned"}
    cloud.update_instance(instance.id, tags=marks)
    cloud.add_instance(tags=marks | {"k8s.io/role/bastion": "1"})
    idle, theirs = volume(), cloud.add_instance(tags=marks)
    cloud.jump(3600)
    cloud.add_instance(tags=marks)  # still joining
    result = cli(*DELETE)
    assert (result.status, exists(idle)) == (1, True)
    assert theirs.id in result.json["warning"]
    cloud.stop_instance(theirs.id)
    assert (cli(*DELETE).status, exists(idle)) == (0, False)


def test_a_gone_cluster_needs_no_kubernetes(cli, api, volume, snapshot, exists):
    lost = [volume(), snapshot()]
    api.close()
    result = cli(*GONE)
    assert (result.status, result.json["server"]) == (0, None)
    assert not any(map(exists, lost))


@pytest.mark.parametrize("sign", [{tags.cluster_key(CLUSTER): "owned"}, {"eks:cluster-name": CLUSTER}])
def test_a_cluster_with_instances_is_not_gone(cli, api, cloud, volume, exists, sign):
    idle, node = volume(), cloud.add_instance(tags=sign)
    cloud.stop_instance(node.id)
    api.close()
    assert node.id in cli(*GONE).err
    assert exists(idle)
    cloud.terminate_instance(node.id)
    assert cli(*GONE).status == 0


def test_a_cluster_with_an_attached_volume_is_not_gone(cli, api, instance, volume, exists):
    idle, _ = volume(), volume(attached_to=instance.id)
    api.close()
    assert (cli(*GONE).status, exists(idle)) == (1, True)


def test_a_cluster_that_answers_is_not_gone(cli, volume, exists):
    idle = volume()
    assert "its controller runs" in cli(*GONE).err
    assert exists(idle)


def test_a_successor_keeps_what_it_took_over(cli, api, volume, exists):
    taken, lost = volume(), volume()
    api.add(k8s.controller(cluster="next"), k8s.pv("static", k8s.csi(taken)))
    assert list(items(cli(*GONE))) == [lost]
    api.close()
    assert cli(*GONE, "--context", "test").status == 1
    assert exists(taken)


def test_deletion_needs_confirmation(cli, volume, exists, monkeypatch):
    lost = volume()
    monkeypatch.setattr(sys, "stdin", io.StringIO("prod\n"))
    assert (cli("orphans", "--delete").status, cli("orphans", "--yes").status) == (2, 2)
    on_terminal(monkeypatch, lambda: "y\n")
    refused = cli("orphans", "--delete")
    assert (refused.status, exists(lost)) == (1, True)
    assert lost in refused.err
    on_terminal(monkeypatch, lambda: " prod\n")
    assert (cli("orphans", "--delete").status, exists(lost)) == (0, False)


def test_each_item_is_looked_at_again_after_the_question(cli, api, cloud, volume, exists, monkeypatch):
    claimed, retagged, vanished, lost = (volume() for _ in range(4))

    def answer():
        api.add(k8s.pv("new", k8s.csi(claimed)))
        cloud.update_volume(retagged, tags={})
        cloud.remove_volume(vanished)
        answer.newcomer = volume()
        return "prod\n"

    on_terminal(monkeypatch, answer)
    found = items(cli("orphans", "--delete", "-o", "json"))
    assert [found[id]["status"] for id in (claimed, retagged, vanished, lost)] == [
        "kept",
        "kept",
        "deleted",
        "deleted",
    ]
    assert exists(claimed) and exists(retagged) and exists(answer.newcomer)


def test_a_context_switched_during_the_question_deletes_nothing(
    cli, make_api, kubeconfig, volume, exists, monkeypatch
):
    lost = volume()
    on_terminal(monkeypatch, lambda: kubeconfig.write_text(json.dumps(make_api().kubeconfig())) and "prod\n")
    assert (cli("orphans", "--delete").status, exists(lost)) == (1, True)


def test_a_long_deletion_keeps_reading_the_cluster_and_stops_when_it_cannot(
    cli, api, cloud, volume, monkeypatch
):
    monkeypatch.setattr("csi_driver.admin.orphans.removal._WORK_PER_READ", 0)
    lost = [volume() for _ in range(15)]
    cloud.after("DeleteVolume", lambda _: api.refusals.update(persistentvolumes=503))
    result = cli(*DELETE)
    assert result.status == 1
    assert sorted(items(result)[id]["status"] for id in lost) == ["deleted"] * 10 + ["failed"] * 5
    assert len(cloud.volumes()) == 5
