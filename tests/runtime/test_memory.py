import subprocess
import sys

import numpy as np
import pytest

from tsnekit import graph
from tsnekit.runtime import cgroups, memory

GB = 10**9
V2 = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = "40 36 0:36 {} /sys/fs/cgroup/memory rw,relatime - cgroup cgroup rw,memory"
OTHERS = ["22 1 8:1 / / rw - ext4 /dev/sda1 rw", "37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu"]
NO_LIMIT = 2**63 - 4096  # as version 1 writes it

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")


def group(limit, usage, version, **figures):
    names = ("max", "current") if version == 2 else ("limit_in_bytes", "usage_in_bytes")
    stat = "\n".join(f"{name} {value}" for name, value in figures.items())
    return {f"memory.{names[0]}": limit, f"memory.{names[1]}": usage, "memory.stat": stat}


@pytest.fixture
def headroom(tmp_path):
    def least(memberships, mounts, groups):
        files = {"proc/self/cgroup": memberships, "proc/self/mountinfo": "\n".join([*OTHERS, *mounts])}
        for folder, own in groups.items():
            files |= {f"sys/fs/cgroup/{folder}/{name}": text for name, text in own.items()}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return min(cgroups.headrooms(tmp_path), default=None)

    return least


def test_caches_count_as_free_but_shared_memory_does_not(headroom):
    caches = {"active_file": GB, "inactive_file": 2 * GB, "slab_reclaimable": GB}
    container = group(8 * GB, 7 * GB, 2, file=5 * GB, shmem=2 * GB, **caches)
    assert headroom("0::/", [V2], {".": container}) == 5 * GB


@pytest.mark.parametrize(("siblings_use", "expected"), [(0, 3 * GB), (13 * GB, 2 * GB)])
def test_the_tightest_of_nested_limits_holds(headroom, siblings_use, expected):
    groups = {
        "user.slice": group(16 * GB, GB + siblings_use, 2),
        "user.slice/job_7": group(4 * GB, GB, 2),
        "user.slice/job_7/step_0": group("max", GB, 2),
        "user.slice/job_8": group(1, 0, 2),
    }
    assert headroom("0::/user.slice/job_7/step_0/task_0", [V2], groups) == expected


def test_version_1_beside_a_version_2_without_memory(headroom):
    groups = {
        "memory": group(NO_LIMIT, 90 * GB, 1),
        "memory/slurm/job_7": group(4 * GB, 3 * GB, 1, inactive_file=0, total_inactive_file=GB),
        "memory/slurm/job_7/step_0": group(NO_LIMIT, GB, 1, hierarchical_memory_limit=4 * GB),
    }
    mounts = [V1.format("/"), V2.replace("/sys/fs/cgroup", "/sys/fs/cgroup/unified")]
    assert headroom("5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step_0\n0::/", mounts, groups) == 2 * GB


@on_linux
@pytest.mark.parametrize(
    ("path", "escaped"), [("/docker/a1", "/docker/a1"), (r"/a\x2db c", r"/a\134x2db\040c")]
)
def test_a_container_that_sees_only_its_branch(headroom, path, escaped):
    own = group(NO_LIMIT, GB, 1, hierarchical_memory_limit=3 * GB)
    assert headroom(f"4:memory:{path}", [V1.format(escaped)], {"memory": own}) == 2 * GB


@pytest.mark.parametrize("memberships", ["0::/../outside", "4:memory:/elsewhere", "3:cpu:/"])
def test_the_limits_of_other_groups_do_not_count(headroom, memberships):
    groups = {".": group(GB, 0, 2), "memory": group(GB, 0, 1)}
    assert headroom(memberships, [V2, V1.format("/docker/a1")], groups) is None


def test_a_system_without_groups_has_no_such_limit(tmp_path):
    assert not list(cgroups.headrooms(tmp_path))


@pytest.mark.parametrize(("left", "free"), [(1000, 1000), (-5, 0)])
def test_the_guard_obeys_the_groups(monkeypatch, left, free):
    monkeypatch.setattr(cgroups, "headrooms", lambda: [GB, left])
    assert memory.available() == free


def test_a_search_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: GB)
    X = np.random.default_rng(0).random((100_000, 2))
    with pytest.raises(MemoryError, match=r"5,000 neighbours for each of 100,000 rows needs about 4\.0 GB"):
        graph.find_neighbors(X, 5000)


UNDER_ULIMIT = """
import resource, numpy as np, psutil
from tsnekit import graph
from tsnekit.runtime import memory

X, kind = np.random.default_rng(0).random((100_000, 2)), resource.RLIMIT_{}
resource.setrlimit(kind, (psutil.Process().memory_info().{} + 300_000_000, resource.getrlimit(kind)[1]))
np.empty(int(0.9 * memory.available()), np.uint8)  # what the guard calls free can be had
graph.find_neighbors(X, 1000)
"""


@on_linux
@pytest.mark.parametrize("limit", [("AS", "vms"), ("DATA", "data")])
def test_ulimit_is_seen(limit):
    run = subprocess.run([sys.executable, "-c", UNDER_ULIMIT.format(*limit)], capture_output=True, text=True)
    assert "needs about 0.8 GB of memory, and 0.3 GB is free" in run.stderr
