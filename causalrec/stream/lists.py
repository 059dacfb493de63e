"""Recommendations whose users are shared out among the processes."""

from collections.abc import Callable

import torch

from causalrec.serve.candidates import Listed
from causalrec.stream.team import Team


def shared_out(team: Team, count: int, search: Callable[[slice], Listed]) -> Listed:
    """Each process searches for a stretch of the requests, and all get every list."""
    if team.size == 1 or count < team.size:
        return search(slice(0, count))
    start, stop = (count * rank // team.size for rank in (team.rank, team.rank + 1))
    with team.sharing_refusals():
        own = search(slice(start, stop))
        parts = team.gather([each.cpu() for each in own._replace(requests=own.requests + start)])
    return Listed(*(torch.cat(each).to(own.scores.device) for each in zip(*parts, strict=True)))
