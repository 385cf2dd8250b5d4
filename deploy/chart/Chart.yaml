apiVersion: v2
name: ebs-csi
description: A CSI driver for Amazon EBS that can replace aws-ebs-csi-driver in a live cluster
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [aws, ebs, csi, storage]
