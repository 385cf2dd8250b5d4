"""Tag templates: the part of Go's text/template that suits a tag's value.

What is accepted gives the text that Go gives, and all else is `InvalidArgument`. There are no loops,
and length, depth and every value are bounded, so time and memory are too.
"""

from collections.abc import Collection, Mapping

from csi_driver.templates.parser import parse
from csi_driver.templates.tree import render

__all__ = ["Template"]


class Template:
    def __init__(self, source: str, fields: Collection[str]) -> None:
        """Checks all that can be checked without the fields' values."""
        self._body = parse(source, fields)

    def render(self, values: Mapping[str, str]) -> str:
        return render(self._body, values)
