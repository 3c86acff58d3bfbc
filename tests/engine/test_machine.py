import pytest

from textclf_spark.engine import machine
from textclf_spark.engine.spark.configuration import local_settings

GB = 2**30
UNLIMITED_V1 = "9223372036854771712"


def system(root, own, **files):
    for name, text in {"proc/self/cgroup": own, **files}.items():
        path = root / (name if name.startswith("proc") else f"sys/fs/cgroup/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    return root


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/", {"memory.max": f"{GB}", "cpu.max": "50000 100000"}),
        (
            "0::/pod/job",
            {
                "pod/memory.max": f"{GB}",
                "pod/job/memory.max": "max",
                "pod/cpu.max": "100000 100000",
                "pod/job/cpu.max": "max 100000",
            },
        ),
        (
            "4:memory:/docker/ab\n2:cpu,cpuacct:/docker/ab\n0::/",
            {
                "memory/memory.limit_in_bytes": f"{GB}",
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
        ),
    ],
    ids=["version 2", "a limit on the parent", "version 1, mounted at the container's group"],
)
def test_a_containers_limits_are_found(tmp_path, own, files):
    root = system(tmp_path, own, **files)
    assert (machine.memory(root), machine.cores(root)) == (GB, 1)


def test_no_limit_is_the_same_as_no_container(tmp_path):
    files = {
        "memory/memory.limit_in_bytes": UNLIMITED_V1,
        "cpu/cpu.cfs_quota_us": "-1",
        "cpu/cpu.cfs_period_us": "100000",
    }
    free, bare = system(tmp_path / "free", "2:memory:/\n1:cpu:/", **files), tmp_path / "bare"
    assert machine.memory(free) == machine.memory(bare) < int(UNLIMITED_V1)
    assert machine.cores(free) == machine.cores(bare)


@pytest.mark.parametrize(
    ("memory", "cores", "heap", "tasks"),
    [(GB, 64, 512, 1), (2 * GB, 64, 512, 1), (4 * GB, 64, 1024, 3), (32 * GB, 8, 8192, 8)],
)
def test_no_more_tasks_run_at_once_than_memory_holds(memory, cores, heap, tasks):
    settings = local_settings(memory, cores)
    assert settings["spark.driver.memory"] == f"{heap}m"
    assert settings["spark.master"] == f"local[{tasks}]"
