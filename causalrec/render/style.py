"""How each role and mark looks. Colours are Okabe and Ito's, which colour-blind readers can tell
apart, and no mark relies on hue alone."""

from causalrec.render.marks import EdgeMark, NodeMark
from causalrec.resolve.graph import Role

Attributes = dict[str, str]

FONT = "Helvetica,Arial,sans-serif"
PAPER, INK, FAINT = "#ffffff", "#222222", "#666666"

GRAPH: Attributes = {
    "rankdir": "LR",
    "bgcolor": PAPER,
    "fontname": FONT,
    "fontsize": "10",
    "fontcolor": FAINT,
    "pad": "0.2",
    "nodesep": "0.35",
    "ranksep": "0.6",
}
NODE: Attributes = {
    "fontname": FONT,
    "fontsize": "13",
    "fontcolor": INK,
    "color": INK,
    "fillcolor": PAPER,
    "style": "filled",
    "width": "0.6",
    "height": "0.45",
}
EDGE: Attributes = {"color": FAINT, "arrowsize": "0.8"}

ROLES: dict[Role, Attributes] = {
    Role.USER: {"shape": "house"},
    Role.ITEM: {"shape": "box3d"},
    Role.OBSERVED: {"shape": "box", "style": "filled,rounded"},
    Role.OUTCOME: {"shape": "ellipse", "peripheries": "2"},
    Role.LATENT: {"shape": "ellipse", "style": "filled,dashed"},
    Role.SELECTION: {"shape": "diamond"},
}
ROLE_GLYPHS = {
    Role.USER: "⌂",
    Role.ITEM: "❒",
    Role.OBSERVED: "▢",
    Role.OUTCOME: "◎",
    Role.LATENT: "◌",
    Role.SELECTION: "◇",
}
HIDDEN_CAUSE: Attributes = {"dir": "both", "style": "dashed"}

NODE_MARKS: dict[NodeMark, Attributes] = {
    NodeMark.TREATMENT: {"fillcolor": "#9ad2f2", "penwidth": "2.2"},
    NodeMark.ADJUSTED: {"fillcolor": "#f0e442"},
    NodeMark.GIVEN: {"fillcolor": "#dddddd"},
    NodeMark.FRONT_DOOR: {"fillcolor": "#4dbb9d"},
}
EDGE_MARKS: dict[EdgeMark, Attributes] = {
    EdgeMark.CAUSAL: {"color": "#0072b2", "penwidth": "2.4"},
    EdgeMark.BACK_DOOR: {"color": "#e69f00", "penwidth": "1.6"},
    EdgeMark.OPEN: {"color": "#d55e00", "penwidth": "3"},
}
CUT_ARROW = "normalnonetee"
"""A bar across the edge, just short of its head."""
