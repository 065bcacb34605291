"""The real mismatch, where both the `mpich` wheel and Debian's Open MPI are installed."""

import shutil
import sys
from pathlib import Path

import pytest
from support.commands import run_command, run_to_end, wheel_mpirun

LAUNCHERS = {"MPICH": wheel_mpirun(), "Open MPI": shutil.which("mpirun.openmpi")}
LIBRARIES = {"MPICH": str(Path(sys.prefix, "lib/libmpi.so.12")), "Open MPI": "libmpi.so.40"}


@pytest.mark.skipif(not all(LAUNCHERS.values()), reason="needs both MPICH and Open MPI")
@pytest.mark.parametrize(("launcher", "library"), [("MPICH", "Open MPI"), ("Open MPI", "MPICH")])
def test_a_launcher_of_another_mpi_is_explained(launcher, library):
    command = [LAUNCHERS[launcher], "-n", 2, sys.executable, "-m", "neuromachine", "run", "ring"]
    finished = run_to_end(command, MPI4PY_LIBMPI=LIBRARIES[library])
    assert (finished.returncode, finished.stdout.count("Traffic")) == (2, 0), finished.stderr
    assert "another MPI" in finished.stderr
    assert f"({library}" in finished.stderr
    assert "Warning" not in finished.stderr


@pytest.mark.skipif(not LAUNCHERS["Open MPI"], reason="needs Open MPI")
def test_a_task_of_srun_that_finds_itself_alone_is_explained():
    """Under `srun --mpi=pmix` only Slurm gives the size, and a library may start without PMIx."""
    slurm = {"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "2"}
    finished = run_command("run", "ring", MPI4PY_LIBMPI=LIBRARIES["Open MPI"], **slurm)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert finished.stderr.startswith("error: the launcher belongs to another MPI")
