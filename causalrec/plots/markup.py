"""HTML in which names stay text, and several pictures can share a page."""

import re
from xml.etree import ElementTree

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

TEMPLATES = Environment(
    loader=PackageLoader("causalrec.plots"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
INK = "#1c1e21"
"""Drawn in this colour, a part takes that of the page's text, and so follows its theme."""

_NEEDLESS_DIGITS = re.compile(r"(?<=\.\d\d)\d+")


def inline_svg(svg: bytes, prefix: str) -> Markup:
    """The picture as an element of a page, whose ids all start with `prefix`."""
    root = ElementTree.fromstring(svg)
    for element in root.iter():
        element.tag = _local(element.tag)
        element.attrib = dict(_attribute(_local(k), v, prefix) for k, v in element.items())
        element.tail, element.text = None, None if len(element) else element.text
    for element in list(root.iter()):
        # A picture's style sheet would apply to the whole page.
        element[:] = (child for child in element if child.tag not in ("metadata", "style"))
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _local(name: str) -> str:
    """HTML has no namespaces."""
    return name.rpartition("}")[2]


def _attribute(name: str, value: str, prefix: str) -> tuple[str, str]:
    if name == "id":
        return name, f"{prefix}-{value}"
    if name == "href":
        return name, value.replace("#", f"#{prefix}-")
    if name in ("d", "x", "y"):
        return name, " ".join(_NEEDLESS_DIGITS.sub("", value).split())
    return name, value.replace("url(#", f"url(#{prefix}-").replace(INK, "currentColor")
