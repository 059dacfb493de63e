"""Draws a graph, and on it what identification found."""

from causalrec.render.dot import fits_a_page, to_dot
from causalrec.render.image import FORMATS, draw

__all__ = ["FORMATS", "draw", "fits_a_page", "to_dot"]
