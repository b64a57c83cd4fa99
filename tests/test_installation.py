"""Kernels compile on first use, say so once, and need no writable folder."""

import os
import shutil
import subprocess
import sys

import deap_cluster

PROGRAM = """
import numpy as np
from deap_cluster.evolution.operators import Tournament
from deap_cluster.randomness import Randomness
print(len(Tournament(Randomness(0), 3).rows(np.zeros((5, 1)), 2)))
"""


def run(folder, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.stdout == "2\n", done.stderr
    return done.stderr


def test_only_the_first_process_compiles_and_it_says_why_it_waits(tmp_path):
    assert run(tmp_path, NUMBA_CACHE_DIR=tmp_path).count("compiling kernels") == 1
    assert run(tmp_path, NUMBA_CACHE_DIR=tmp_path) == ""


def test_it_runs_when_no_cache_folder_is_writable(tmp_path):
    # Permissions do not bind root, so a file stands wherever a cache folder would be made.
    installed, home = tmp_path / "deap_cluster", tmp_path / "home"
    shutil.copytree(deap_cluster.__path__[0], installed, ignore=shutil.ignore_patterns("__pycache__"))
    for obstacle in (home, *(each.with_name("__pycache__") for each in installed.rglob("__init__.py"))):
        obstacle.touch()
    assert "NUMBA_CACHE_DIR" in run(tmp_path, HOME=home, XDG_CACHE_HOME=home, NUMBA_CACHE_DIR="")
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


def test_one_kernel_can_call_another(tmp_path):
    (tmp_path / "both.py").write_text(
        "from deap_cluster.jit import kernel\n"
        "@kernel\ndef add(a, b): return a + b\n@kernel\ndef twice(a): return add(a, a)"
    )
    command = [sys.executable, "-c", "import both; print(both.twice(4))"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "8\n"
