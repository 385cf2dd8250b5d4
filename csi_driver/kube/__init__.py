"""The Kubernetes API. Only `client` and its users load lightkube; the node plugin does without."""
