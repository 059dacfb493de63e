"""How much more memory this process can take."""

from collections.abc import Iterator
from pathlib import Path

import psutil
import torch

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By controller, which is "" in version 2: the files of the limit and the use, and the name of the
# file cache, which counts as use but gives way.
_ACCOUNTS = {
    "": ("memory.max", "memory.current", "file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache"),
}


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device.index)[0] + cached
    return min([psutil.virtual_memory().available, *_left_in_cgroups()])


def _left_in_cgroups() -> Iterator[int]:
    """A container or a batch job is killed at its own limit, or at that of any group above it."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, own = line.split(":", 2)
        if controller not in _ACCOUNTS:
            continue
        limit, used, cache = _ACCOUNTS[controller]
        for group in (Path(own), *Path(own).parents):
            folder = CGROUPS / controller / group.relative_to("/")
            try:
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                in_use = int((folder / used).read_text()) - int(stat.get(cache, 0))
                yield max(0, int((folder / limit).read_text()) - in_use)
            except (OSError, ValueError):  # not visible from here, or a limit of "max"
                continue
