"""Stubs that hack/generate_stubs.py makes from proto/."""
