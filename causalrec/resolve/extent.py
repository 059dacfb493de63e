"""Limits on expressions with their names written out, which is how later stages walk them."""

from collections.abc import Mapping

import networkx as nx

from causalrec.resolve.graph import Role
from causalrec.resolve.names import Names
from causalrec.resolve.report import Report
from causalrec.syntax import limits, tree


class Extents:
    def __init__(self, report: Report, inlined: str) -> None:
        self._report, self._inlined = report, inlined
        self._depths: dict[str, int] = {}
        self._sizes: dict[str, int] = {}

    def define(self, name: str, expr: tree.Expr) -> None:
        self._depths[name], self._sizes[name] = self.check(expr)

    def check(self, expr: tree.Expr) -> tuple[int, int]:
        """Its depth and size. Past a limit, checking stops at once."""
        depth, size = limits.depth(expr, self._depths), limits.size(expr, self._sizes)
        if depth > limits.DEPTH or size > limits.SIZE:
            problem = f"has more than {limits.SIZE:,} parts"
            if depth > limits.DEPTH:
                problem = f"nests more than {limits.DEPTH} operations"
            self._report.error(f"with its {self._inlined} written out, this {problem}", expr.span)
            self._report.raise_errors()
        return depth, size


def check_latent_chains(
    mechanisms: Mapping[str, tree.Mechanism], names: Names, report: Report
) -> None:
    """A latent stands for its mechanism wherever it is read, much as a let does."""
    latents = {name for name in mechanisms if names.nodes[name].role is Role.LATENT}
    if not latents:
        return
    exprs = {name: let.expr for name, let in names.lets.items()}
    exprs |= {name: mechanism.expr for name, mechanism in mechanisms.items()}
    inlined, reads = latents.union(names.lets), nx.DiGraph()
    reads.add_nodes_from(exprs)
    for name, expr in exprs.items():
        named = (part.text for part in tree.walk(expr) if isinstance(part, tree.Name))
        reads.add_edges_from((name, other) for other in named if other in inlined)
    extents, lengths = Extents(report, "lets and latents"), dict.fromkeys(exprs, 0)
    for name in nx.dfs_postorder_nodes(reads):
        lengths[name] = (name in latents) + max(map(lengths.__getitem__, reads[name]), default=0)
        if lengths[name] > limits.LATENT_CHAIN:
            message = f"{name} ends a chain of more than {limits.LATENT_CHAIN} latents"
            report.error(message, exprs[name].span, "merge some of them")
            report.raise_errors()
        if name in inlined:
            extents.define(name, exprs[name])
        else:
            extents.check(exprs[name])
