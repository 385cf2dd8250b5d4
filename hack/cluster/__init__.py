"""A real one-node Kubernetes in private namespaces, with the sandbox as its cloud."""
