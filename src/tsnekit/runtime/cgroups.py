"""Linux's control groups, by which containers, Slurm and systemd limit a job's memory and cores."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath


@dataclass(frozen=True)
class _Version:
    """One version's names for a group's files. Each figure includes the groups below it."""

    limit: str
    usage: str
    reclaimable: tuple[str, ...]  # in memory.stat: caches, which the kernel drops before it ends a job
    quota: tuple[str, ...]  # together: how long the group may run, and in what period


# Version 2's memory.high only slows a job down, so it is no reason to refuse one.
_V2 = _Version(
    "memory.max", "memory.current", ("active_file", "inactive_file", "slab_reclaimable"), ("cpu.max",)
)
_V1 = _Version(
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
    ("cpu.cfs_quota_us", "cpu.cfs_period_us"),
)


def headrooms(root: Path = Path("/")) -> Iterator[int]:
    """The bytes that this process may still take, under its own group's limit and under each one above."""
    for folder, version in _groups(root, "memory"):
        # A group without a limit lacks these files, or says "max".
        with suppress(OSError, ValueError):
            limit, usage = (int((folder / name).read_text()) for name in (version.limit, version.usage))
            figures = {name: int(value) for name, value in map(str.split, _lines(folder / "memory.stat"))}
            # Version 1 also tells of limits above the part of the tree that a container can see.
            limit = min(limit, figures.get("hierarchical_memory_limit", limit))
            yield limit - usage + sum(figures.get(name, 0) for name in version.reclaimable)


def core_quotas(root: Path = Path("/")) -> Iterator[int]:
    """The cores that this process may keep busy, under its own group's limit and under each one above."""
    for folder, version in _groups(root, "cpu"):
        # A group without a limit lacks these files, or says "max" or -1.
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((folder / name).read_text() for name in version.quota).split())
            if quota > 0:
                yield math.ceil(quota / period)


def _groups(root: Path, controller: str) -> Iterator[tuple[Path, _Version]]:
    own = {}
    for line in _lines(root / "proc/self/cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own[_V1 if controllers else _V2] = PurePosixPath(path)
    for version, top, mount_point in _mounts(root, controller):
        # A container may have only a branch of the tree mounted.
        if version in own and own[version].is_relative_to(top) and ".." not in own[version].parts:
            group = own[version].relative_to(top)
            yield from ((root / mount_point.lstrip("/") / path, version) for path in (group, *group.parents))


def _mounts(root: Path, controller: str) -> Iterator[tuple[_Version, str, str]]:
    """For each mounted tree that may hold the controller: the group at its top, and where it is mounted."""
    for line in _lines(root / "proc/self/mountinfo"):
        place, _, system = line.partition(" - ")
        kind, options = system.split(" ")[0], system.split(" ")[-1].split(",")
        if kind == "cgroup2" or (kind == "cgroup" and controller in options):
            # The kernel writes spaces and backslashes in these paths as octal escapes.
            top, mount_point = (
                path.replace(r"\040", " ").replace(r"\134", "\\") for path in place.split(" ")[3:5]
            )
            yield _V2 if kind == "cgroup2" else _V1, top, mount_point


def _lines(path: Path) -> list[str]:
    """There are no lines where the system has no such file."""
    try:
        return [line for line in path.read_text(errors="surrogateescape").splitlines() if line]
    except OSError:
        return []
