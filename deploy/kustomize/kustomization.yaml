apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ebs-csi.yaml
images:
  # Set newName to where you pushed the image built from the Dockerfile.
  - name: ebs-csi
    newName: localhost/ebs-csi
