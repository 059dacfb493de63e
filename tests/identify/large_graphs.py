"""Graphs of about a thousand nodes, each hard for some naive algorithm."""

from itertools import pairwise


def _text(observed, edges, latent=(), query="E[Y | do(X)]"):
    lines = ["observed X", "outcome Y", *(f"observed {node}" for node in observed)]
    lines += [f"latent {node}" for node in latent]
    return "\n".join([*lines, *edges, f"serve {query}"])


def _chain(nodes, arrow="->"):
    return [f"{cause} {arrow} {effect}" for cause, effect in pairwise(nodes)]


V = [f"V{n}" for n in range(1000)]
_LAYERS = [f"{a}, {b}" for a, b in zip(V[::2], V[1::2], strict=True)]
_THROUGH = _chain(["X", *V, "Y"])


def _nested_napkins(depth):
    nodes = [f"{letter}{n}" for n in range(depth) for letter in "WZ"]
    edges = _chain([*nodes, "X", "Y"]) + [f"X <-> W{n} <-> Y" for n in range(depth)]
    return _text(nodes, edges + [f"Z{n} <-> W{n - 1}" for n in range(1, depth)])


LARGE = {
    "layers of instruments": (
        "backdoor",
        _text([*V, "C"], [*_chain([*_LAYERS, "X", "Y"]), "C -> X, Y"]),
    ),
    "many confounders": ("backdoor", _text(V, ["X -> Y", *(f"{node} -> X, Y" for node in V)])),
    "long front door": ("frontdoor", _text(V, [*_THROUGH, "X <-> Y"])),
    "wide front door": ("frontdoor", _text(V, ["X <-> Y", *(f"X -> {node} -> Y" for node in V)])),
    "long mediation": ("general", _text(V, [*_THROUGH, "X -> Y"], query="NDE(X -> Y)")),
    "chain beyond both doors": (
        "general",
        _text([*V, "C"], [*_THROUGH, "X <-> Y", f"C -> X, {V[0]}, {V[-1]}"]),
    ),
    "one cause of every other node": (
        "general",
        _text([*V, "C"], [*_THROUGH, "C -> X, V0", f"H -> X, Y, {', '.join(V[1::2])}"], ["H"]),
    ),
    "nested napkins": ("general", _nested_napkins(60)),
    "latent mediators": ("mechanism", _text([], [*_THROUGH, "X -> Y"], V, "NIE(X -> Y)")),
    "long hidden path": ("unidentified", _text([], ["X -> Y", *_chain([*V, "X"]), "V0 -> Y"], V)),
    "long hedge": (
        "unidentified",
        _text(V[:500], _chain(["X", *V[:500], "Y"]) + _chain(["X", *V[:500], "Y"], "<->")),
    ),
}
