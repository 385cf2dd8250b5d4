# After dynamic.yaml: a snapshot of its volume. Needs the snapshot controller (docs/install.md).
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata:
  name: ebs
driver: ebs.csi.aws.com
deletionPolicy: Delete
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshot
metadata:
  name: dynamic
spec:
  volumeSnapshotClassName: ebs
  source: {persistentVolumeClaimName: dynamic}
