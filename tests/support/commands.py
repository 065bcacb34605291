"""Runs the command, or a Python script, as a user would: in its own process or under mpirun."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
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
    """The launcher of the MPI that mpi4py loads: `MPIRUN`, else the `mpich` wheel's, else any."""
    found = os.environ.get("MPIRUN") or wheel_mpirun() or shutil.which("mpirun")
    assert found, "there is no mpirun: run `make test`, or `pip install mpich`"
    return found


def wheel_mpirun():
    return shutil.which("mpirun", path=Path(sys.executable).parent)


@contextmanager
def started(command, cwd=None, **variables):
    """A process with its output in pipes. It is ended with the block, if it is still there."""
    with subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=OPEN_MPI | {"OPENBLAS_NUM_THREADS": "1"} | dict(os.environ) | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        # A shell's background job ignores Ctrl-C, and its children would too.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.terminate()  # Unlike a kill, this lets mpirun end its ranks.


def run_to_end(command, cwd=None, timeout=TIMEOUT_S, **variables):
    """Returns `returncode`, `stdout` and `stderr`."""
    with started(command, cwd, **variables) as process:
        stdout, stderr = process.communicate(timeout=timeout)
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def python(*arguments, ranks=None):
    """The command that runs Python, under mpirun if `ranks` is given."""
    return [*([mpirun(), "-n", ranks] if ranks else []), sys.executable, *arguments]


def run_python(*arguments, ranks=None, **options):
    return run_to_end(python(*arguments, ranks=ranks), **options)


def run_command(*arguments, **options):
    """Run `neuromachine` with these arguments. The options are those of `run_python`."""
    return run_python("-m", "neuromachine", *arguments, **options)


def run_json(*arguments, **options):
    """The JSON result of a command that must succeed."""
    finished = run_command(*arguments, "--json", "-", **options)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)
