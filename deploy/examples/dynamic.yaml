# A claim gets a new gp3 volume in the zone of the first pod that uses it.
#   kubectl exec dynamic -- cat /data/log
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: ebs
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters:
  type: gp3
  csi.storage.k8s.io/fstype: xfs # or ext4 (the default), ext3 or btrfs
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dynamic
spec:
  storageClassName: ebs
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: dynamic
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: busybox:stable
      command: [sh, -c, "date >> /data/log && sync && sleep 1d"]
      volumeMounts: [{name: data, mountPath: /data}]
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: dynamic}}
