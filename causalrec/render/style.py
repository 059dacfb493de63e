"""How each role and mark looks. Colours are Okabe and Ito's, which colour-blind readers can tell
apart, and each comes with a word or a kind of line. The paper is opaque, for dark pages."""

from causalrec.render.marks import EdgeMark, NodeMark
from causalrec.resolve.graph import Role

Attributes = dict[str, str]

FONT = "Helvetica,Arial,sans-serif"
PAPER, INK, FAINT = "#ffffff", "#222222", "#595959"

GRAPH: Attributes = {
    "bgcolor": PAPER,
    "fontname": FONT,
    "fontsize": "10",
    "fontcolor": FAINT,
    "pad": "0.2",
    "nodesep": "0.35",
    "ranksep": "0.6",
}
HURRIED: Attributes = {"splines": "line", "nslimit": "1", "nslimit1": "1", "mclimit": "0.1"}
PANEL: Attributes = {"labelloc": "t", "style": "rounded", "color": "#bbbbbb", "margin": "14"}
NODE: Attributes = {
    "fontname": FONT,
    "fontsize": "13",
    "fontcolor": INK,
    "color": INK,
    "fillcolor": PAPER,
    "style": "filled",
    "width": "0.6",
    "height": "0.45",
    "margin": "0.09,0.04",
}
EDGE: Attributes = {"color": FAINT, "arrowsize": "0.8"}

ROLES: dict[Role, Attributes] = {
    Role.USER: {"shape": "hexagon", "margin": "0.02"},
    Role.ITEM: {"shape": "box3d", "margin": "0.12,0.07"},
    Role.OBSERVED: {"shape": "box", "style": "filled,rounded", "margin": "0.14,0.05"},
    Role.OUTCOME: {"shape": "ellipse", "peripheries": "2"},
    Role.LATENT: {"shape": "ellipse", "style": "filled,dashed"},
    Role.SELECTION: {"shape": "diamond", "margin": "0"},
}
ROLE_GLYPHS = {
    Role.USER: "⬡",
    Role.ITEM: "❒",
    Role.OBSERVED: "▢",
    Role.OUTCOME: "◎",
    Role.LATENT: "◌",
    Role.SELECTION: "◇",
}
HIDDEN_CAUSE: Attributes = {"dir": "both", "style": "dashed"}

NODE_MARKS: dict[NodeMark, Attributes] = {
    NodeMark.TREATMENT: {"fillcolor": "#9ad2f2", "penwidth": "2.2"},
    NodeMark.ADJUSTED: {"fillcolor": "#f5ec7a"},
    NodeMark.GIVEN: {"fillcolor": "#dddddd"},
    NodeMark.FRONT_DOOR: {"fillcolor": "#8fd6c2"},
    NodeMark.SELECTED: {"fillcolor": "#ebc6da"},
    NodeMark.REFERENCE: {"fillcolor": "#eeeeee", "color": FAINT},
}
# A list of colours draws that many lines side by side.
EDGE_MARKS: dict[EdgeMark, Attributes] = {
    EdgeMark.CAUSAL: {"color": "#0072b2", "penwidth": "2.4"},
    EdgeMark.BACK_DOOR: {"color": "#d55e00:#d55e00", "penwidth": "0.9"},
    EdgeMark.OPEN: {"color": "#d55e00:#d55e00:#d55e00", "penwidth": "1.3", "arrowsize": "1.2"},
    EdgeMark.REFERENCE: {"color": INK, "style": "dotted", "penwidth": "1.4", "arrowhead": "empty"},
}
EDGE_GLYPHS = {
    EdgeMark.CAUSAL: "━",
    EdgeMark.BACK_DOOR: "═",
    EdgeMark.OPEN: "≡",
    EdgeMark.REFERENCE: "⋯",
}
CUT_ARROW = "normalnonetee"
"""A bar across the edge, just short of its head."""
