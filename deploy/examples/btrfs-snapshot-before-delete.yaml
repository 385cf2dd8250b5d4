# A btrfs volume that leaves a last snapshot behind when its claim is deleted.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: ebs-btrfs
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters:
  csi.storage.k8s.io/fstype: btrfs
  snapshotBeforeDelete: "true"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: btrfs
spec:
  storageClassName: ebs-btrfs
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: btrfs
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: busybox:stable
      command: [sleep, 1d]
      volumeMounts: [{name: data, mountPath: /data}]
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: btrfs}}
