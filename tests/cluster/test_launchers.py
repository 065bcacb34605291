"""The real mismatch, where both the `mpich` wheel and Debian's Open MPI are installed."""

import shutil
import sys
from pathlib import Path

import pytest
from support.commands import run_to_end, wheel_mpirun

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
