"""What the encoder has learned about each input. This is all that a saved encoder holds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from causalrec import schema
from causalrec.diagnostics import Diagnostic
from causalrec.encode.calls import Staging
from causalrec.encode.codecs import CategoryCodec, Codec, NumberCodec
from causalrec.encode.ids import Ids, Join
from causalrec.encode.statistics import Statistic
from causalrec.encode.values import Array, Bags, Encoded, Kind
from causalrec.schema import Owner
from causalrec.syntax.tree import Expr

Purpose = Literal["feature", "outcome", "propensity", "presence"]
"""A presence is `logged(U, I)` or the selection node: 1 on a table's rows and 0 elsewhere."""


@dataclass(frozen=True, eq=False)
class IdField:
    owner: Owner
    size: int

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.size,)


@dataclass(frozen=True, eq=False)
class Profile:
    """A value for each user or item code, or for each code at each stage in turn."""

    owner: Owner
    values: Encoded
    staging: Staging | None = None


@dataclass(frozen=True, eq=False)
class ColumnField:
    """`pinned` marks a joined feature whose name means something else in other tables."""

    expr: Expr
    kind: Kind
    codec: Codec
    profile: Profile | None = None
    pinned: bool = False

    @property
    def owner(self) -> Owner | None:
        return self.profile.owner if self.profile else None

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.codec.sizes


@dataclass(frozen=True, eq=False)
class Period:
    """Each owner's first and last time, in `column`, of the events that a history counts."""

    column: str
    first: Array
    last: Array


@dataclass(frozen=True, eq=False)
class HistoryField:
    """`counts` says how often each owner met each value of `event`."""

    owner: Owner
    event: IdField | ColumnField
    counts: Bags
    period: Period | None = None

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.event.sizes


Field = IdField | ColumnField | HistoryField


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    purpose: Purpose
    fields: tuple[Field, ...] = ()

    @property
    def owner(self) -> Owner | None:
        owners = {field.owner for field in self.fields}
        return owners.pop() if len(owners) == 1 else None

    @property
    def numbers(self) -> tuple[NumberCodec, ...]:
        codecs = (field.codec for field in self.fields if isinstance(field, ColumnField))
        return tuple(codec for codec in codecs if isinstance(codec, NumberCodec))

    @property
    def type(self) -> schema.InputType:
        match self.fields:
            case ():
                return schema.BINARY
            case (IdField(size=size),):
                return schema.Category(size)
            case (ColumnField(codec=CategoryCodec(labels)),):
                return schema.Category(len(labels) + 1, tuple(labels.to_pylist()))
            case (ColumnField(kind="number" | "time", codec=NumberCodec() as codec),):
                return codec.type
        if sum(not codec.has_gaps for codec in self.numbers) == len(self.fields):
            return schema.Vector(sum(codec.width for codec in self.numbers))
        return schema.Record(tuple(size for field in self.fields for size in field.sizes))


@dataclass(frozen=True, eq=False)
class Learned:
    """`joins` keeps only the columns that are computed with row by row."""

    ids: Mapping[Owner, Ids]
    joins: tuple[Join, ...]
    statistics: dict[str, Statistic]
    inputs: Mapping[str, Input]
    bindings: Mapping[str, str]
    """What the graph bound each input to, as printed text."""
    rows: int
    random_rows: int
    notes: tuple[Diagnostic, ...]
