# After dynamic.yaml: a copy of its volume. The new pod may run in another zone.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: clone
spec:
  storageClassName: ebs
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
  dataSource: {kind: PersistentVolumeClaim, name: dynamic}
---
apiVersion: v1
kind: Pod
metadata:
  name: clone
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: busybox:stable
      command: [sleep, 1d]
      volumeMounts: [{name: data, mountPath: /data}]
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: clone}}
