# One crash-consistent snapshot of every claim labelled group=database. The claims must be in use
# on one node, and the driver's role needs ec2:CreateSnapshots (docs/iam.md).
apiVersion: groupsnapshot.storage.k8s.io/v1
kind: VolumeGroupSnapshotClass
metadata:
  name: ebs
driver: ebs.csi.aws.com
deletionPolicy: Delete
---
apiVersion: groupsnapshot.storage.k8s.io/v1
kind: VolumeGroupSnapshot
metadata:
  name: database
spec:
  volumeGroupSnapshotClassName: ebs
  source:
    selector:
      matchLabels: {group: database}
