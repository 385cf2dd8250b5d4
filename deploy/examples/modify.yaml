# After dynamic.yaml: more IOPS and throughput while the pod runs (Kubernetes 1.34+).
# gp3 allows 500 IOPS for each GiB, so the claim grows too.
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata:
  name: fast
driverName: ebs.csi.aws.com
parameters:
  iops: "4000"
  throughput: "250"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dynamic
spec:
  storageClassName: ebs
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 8Gi}
  volumeAttributesClassName: fast
