"""The limits that a container, a batch system or a read-only install sets."""

import math
import subprocess
import sys

import numba
import pytest

import qtnn
from qtnn.engine import budget, jit


@pytest.mark.parametrize(
    ("line", "files", "limit"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "4000"}, 4000),
        ("0::/", {"memory.max": "5000"}, 5000),
        ("4:memory:/job", {"memory/memory.limit_in_bytes": "6000"}, 6000),
        ("3:cpu:/job", {"memory.max": "1"}, math.inf),
    ],
)
def test_the_least_limit_of_the_control_groups_counts(line, files, limit, tmp_path):
    for name, text in (files | {"groups": line}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert budget._group_limit(tmp_path / "groups", tmp_path) == limit


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is read on Linux")
def test_a_limit_on_addresses_is_met_by_a_refusal():
    program = """
import resource, psutil, qtnn
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9, -1))
qtnn.Simulator(qtnn.library.ghz(27), "statevector").statevector()
"""
    failure = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "over the memory limit" in failure.stderr


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    assert jit.kernel(lambda x: x + 1)(2) == 3


def test_a_cached_kernel_runs_without_the_compiler_and_serves_a_new_one(tmp_path):
    (tmp_path / "program.py").write_text("""
import sys, numpy as np
from qtnn.engine.jit import kernel

@kernel
def roots(count):
    return np.sqrt(np.arange(count) ** 2)

print(roots(4).sum(), "scipy.linalg" in sys.modules)

@kernel
def total(count):
    return roots(count).sum()

print(total(int(sys.argv[1])) if sys.argv[1:] else "")
""")
    first, second = (
        subprocess.check_output([sys.executable, tmp_path / "program.py", *given], text=True)
        for given in ([], ["5"])
    )
    assert (first.split(), second.split()) == (["6.0", "True"], ["6.0", "False", "10.0"])


def test_a_batch_of_samples_is_refused_as_a_whole():
    circuit = qtnn.library.random_brickwork(8, 4, seed=0).ry(qtnn.Parameter("t"), 0)
    with pytest.raises(MemoryError):
        qtnn.Simulator(circuit, memory_limit=10**7).sample(10**4, params={"t": [0.1] * 1000})
    with pytest.raises(TimeoutError):
        qtnn.Simulator(circuit, time_limit=0.1).sample(1, params={"t": [0.1] * 10**4})
