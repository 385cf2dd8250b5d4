"""The `ebs-csi` command: flags become frozen settings, and the parts are wired together."""
