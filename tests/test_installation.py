"""Kernels compile on first use, say so once, and need no writable folder."""

import os
import subprocess
import sys

PROGRAM = """
from deap_cluster.model.training import TrainingData
print(len(TrainingData.of([[1.0], [1.0], [2.0]], [0, 0, 1]).condensed().labels))
"""
# Permissions do not bind root, so the read-only folders are simulated where numba probes them.
READ_ONLY = """
import tempfile
def refuse(*arguments, **keywords):
    raise PermissionError("read-only file system")
tempfile.TemporaryFile = refuse
"""


def run(program, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stdout == "2\n", done.stderr
    return done.stderr


def test_only_the_first_process_compiles_and_it_says_why_it_waits(tmp_path):
    assert run(PROGRAM, tmp_path).count("compiling kernels") == 1
    assert run(PROGRAM, tmp_path) == ""


def test_it_runs_when_no_cache_folder_is_writable(tmp_path):
    assert "NUMBA_CACHE_DIR" in run(READ_ONLY + PROGRAM, tmp_path)
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_kernel_is_compiled_again_when_a_function_that_it_calls_changes_in_another_file(tmp_path):
    (tmp_path / "caller.py").write_text(
        "from deap_cluster.jit import kernel\nfrom callee import one\n@kernel\ndef call(): return one()"
    )
    for value in (1, 10):
        (tmp_path / "callee.py").write_text(
            f"from deap_cluster.jit import exact\n@exact\ndef one(): return {value}"
        )
        command = [sys.executable, "-c", "import caller; print(caller.call())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True) == f"{value}\n"
