"""Runs the command, or a Python script, as a user would: in its own process or under mpirun."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

TIMEOUT_S = 120
# Open MPI refuses to start more ranks than cores, or to run as root, unless it is told to.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def mpirun():
    """The launcher of the MPI that mpi4py loads: the `mpich` wheel's if it is installed."""
    found = shutil.which("mpirun", path=Path(sys.executable).parent) or shutil.which("mpirun")
    assert found, "there is no mpirun: run `make test`, or `pip install mpich`"
    return found


def run_python(*arguments, ranks=None, cwd=None, timeout=TIMEOUT_S):
    """Run Python, under mpirun if `ranks` is given. Returns `returncode`, `stdout` and `stderr`."""
    launcher = [mpirun(), "-n", str(ranks)] if ranks else []
    command = [*launcher, sys.executable, *map(str, arguments)]
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=OPEN_MPI | {"OPENBLAS_NUM_THREADS": "1"} | dict(os.environ),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.terminate()  # Unlike a kill, this lets mpirun end its ranks.
            raise
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def run_command(*arguments, **options):
    """Run `neuromachine` with these arguments. The options are those of `run_python`."""
    return run_python("-m", "neuromachine", *arguments, **options)


def run_json(*arguments, **options):
    """The JSON result of a command that must succeed."""
    finished = run_command(*arguments, "--json", "-", **options)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)
