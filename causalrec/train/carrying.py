"""Carries trained weights over to a model of the same graph whose inputs are coded differently."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count
from math import prod

import numpy as np
import torch
from torch import Tensor, nn

from causalrec.emit.sizes import parameters
from causalrec.encode import Encoder
from causalrec.encode.matching import Match, matches
from causalrec.layers import Crossed, Embedding, Statistic
from causalrec.layers.population import Stored
from causalrec.schema import Record
from causalrec.serve import Runnable


@dataclass
class Carried:
    """By table, `trained` marks the rows that training has set. A new code starts as an unseen
    one. `statistics` gives each one's known groups and its values. `lost` names the layers that
    did not come over whole.
    """

    weights: dict[str, Tensor] = field(default_factory=dict)
    trained: dict[str, Tensor] = field(default_factory=dict)
    statistics: dict[str, tuple[Tensor, Tensor]] = field(default_factory=dict)
    lost: set[str] = field(default_factory=set)


def carry(source: Runnable, earlier: Encoder, target: Runnable, later: Encoder) -> Carried:
    """What a layer merely observed in the rows is not among the weights."""
    vocabularies, carried = _Vocabularies(target, earlier, later), Carried()
    theirs = source.model.state_dict()
    for name, own in target.model.state_dict().items():
        path, layer = name.rpartition(".")[0], name.partition(".")[0]
        module, value = target.model.get_submodule(path), theirs.get(name)
        if isinstance(module, Statistic) and value is not None:
            groups = vocabularies.of_statistic(path)
            # A new group changes the shares of all others.
            if groups and not (module.kind == "share" and groups.added.any()):
                known = torch.from_numpy(~groups.added).to(own.device).view_as(own)
                carried.statistics[path] = known, value.flatten()[groups.sources].view_as(own)
        if isinstance(module, Stored | Statistic):
            continue
        if value is not None and isinstance(module, Embedding):
            fields = vocabularies.of_table(path)
            if fields is None or sum(each.earlier_size for each in fields) != len(value):
                value = None
            else:
                value = _carry_table(carried, path, value, fields)
                carried.lost |= {layer for each in fields if each.drops_values}
        if value is None or value.shape != own.shape or vocabularies.moves_classes(name):
            carried.lost.add(layer)
            carried.trained.pop(path, None)
        else:
            carried.weights[name] = value
    return carried


def _carry_table(carried: Carried, path: str, table: Tensor, fields: Sequence[Match]) -> Tensor:
    sizes = [each.earlier_size for each in fields]
    places = [each.sources + at for each, at in zip(fields, accumulate([0, *sizes]), strict=False)]
    sources = torch.from_numpy(np.concatenate(places)).to(table.device)
    added = torch.from_numpy(np.concatenate([each.added for each in fields])).to(table.device)
    carried.trained[path] = torch.cat(list(map(_trained, table.split(sizes))))[sources] & ~added
    return table[sources]


def _trained(rows: Tensor) -> Tensor:
    """Rows that training never reached hold the mean of the others, as row 0 usually does."""
    trained = (rows != rows[0]).any(1)
    trained[0] = not torch.allclose(rows[0], rows[trained].mean(0), atol=1e-5)
    return trained


class _Vocabularies:
    """Finds what indexes each table, in a tiny model where every vocabulary has its own size."""

    def __init__(self, target: Runnable, earlier: Encoder, later: Encoder) -> None:
        self._model = target.model
        self._by_size: dict[int, Match | None] = {}
        self._labels_moved = False
        sizes, arguments = count(5, 2), {}  # 3 is the size of any yes-or-no code
        for name, parameter in parameters(target.plan).items():
            found = matches(name, earlier.learned, later.learned)
            kind = later.schema.types[name]
            marks = [next(sizes) for _ in range(len(kind.sizes) if isinstance(kind, Record) else 1)]
            self._by_size |= {mark: found[n] if found else None for n, mark in enumerate(marks)}
            forms = {"int": marks[0], "list[int]": marks, "list[float]": list(range(marks[0] - 1))}
            arguments[parameter.name] = forms[parameter.annotation]
            if name not in (target.plan.graph.user, target.plan.graph.item):
                self._labels_moved |= not (found and all(each.is_unchanged for each in found))
        with torch.random.fork_rng(devices=[]):
            tiny: nn.Module = type(target.model)(**arguments)
        self._modules, self._weights = dict(tiny.named_modules()), tiny.state_dict()

    def of_table(self, path: str) -> list[Match] | None:
        table, owner = self._model.get_submodule(path), self._modules.get(path.rpartition(".")[0])
        assert isinstance(table, Embedding)
        if isinstance(owner, Crossed):
            axes = self._matched(owner.sizes)
            is_hashed = axes is None or prod(len(each.sources) for each in axes) > len(table.weight)
            return None if axes is None or is_hashed else [_crossed(axes)]
        tiny = self._modules.get(path, table)
        assert isinstance(tiny, Embedding)
        return self._matched(tiny.sizes)

    def of_statistic(self, path: str) -> Match | None:
        """Its groups, laid end to end."""
        axes = self._matched(self._weights[f"{path}.value"].shape)
        return None if axes is None else _crossed(axes) if axes else Match.unchanged(1)

    def moves_classes(self, name: str) -> bool:
        """Whether the weight has an output for each class, whose order may now be another."""
        module = self._modules.get(name.rpartition(".")[0])
        if not self._labels_moved or module is None:
            return False
        is_table = isinstance(module, Embedding)
        own = self._model.state_dict()[name]
        return own.shape[is_table:] != self._weights[name].shape[is_table:]

    def _matched(self, sizes: Sequence[int]) -> list[Match] | None:
        found = [self._by_size.get(size, Match.unchanged(size)) for size in sizes]
        return None if None in found else [each for each in found if each]


def _crossed(axes: Sequence[Match]) -> Match:
    sizes = [each.earlier_size for each in axes]
    sources = np.ravel_multi_index(np.ix_(*(each.sources for each in axes)), sizes)
    is_added = sum(np.ix_(*(each.added.astype(int) for each in axes))) > 0
    drops_values = any(each.drops_values for each in axes)
    return Match(np.where(is_added, 0, sources).ravel(), prod(sizes), drops_values)
