import psutil
import pytest

from foldwise.resources import usable_resources
from foldwise.settings import MB, Settings

V1 = "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/"
LIMIT = 300 * MB


def machine(root, cgroup, files):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (named | {"proc/self/cgroup": cgroup}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


@pytest.fixture(autouse=True)
def sixteen_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(16), raising=False)


@pytest.mark.parametrize(
    ("cgroup", "files"),
    [
        ("0::/", {"memory.max": LIMIT, "cpu.max": "150000 100000"}),
        (
            "0::/pod/app",
            {
                "pod/memory.max": LIMIT,
                "pod/cpu.max": "max 100000",
                "pod/app/memory.max": "max",
                "pod/app/cpu.max": "200000 100000",
                "other/memory.max": 1,
            },
        ),
        *(
            (
                V1,
                {
                    f"memory/{own}memory.limit_in_bytes": LIMIT,
                    f"cpu/{own}cpu.cfs_quota_us": 200000,
                    f"cpu/{own}cpu.cfs_period_us": 100000,
                },
            )
            for own in ("", "docker/abc/")
        ),
    ],
)
def test_a_containers_limits_count(tmp_path, cgroup, files):
    assert usable_resources(Settings(), machine(tmp_path, cgroup, files)) == (LIMIT, 2)


def test_with_no_limit_the_machine_counts_unless_the_setting_is_less(tmp_path):
    whole = (psutil.virtual_memory().total, 16)
    assert usable_resources(Settings(), tmp_path) == whole
    unlimited = {
        "memory/memory.limit_in_bytes": 2**63 - 4096,
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100000,
    }
    assert usable_resources(Settings(), machine(tmp_path, V1, unlimited)) == whole
    assert usable_resources(Settings(memory_mb=300), tmp_path) == (LIMIT, 16)
