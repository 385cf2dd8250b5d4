"""The operator's commands, which read both Kubernetes and EC2. The serving process never loads them."""
