"""Two hosts, made as network namespaces. A veth pair joins them, and nothing else reaches them."""

import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from support.commands import mpirun, run_json, run_to_end
from support.small_models import save_classifier

ADDRESSES = ("198.18.0.1", "198.18.0.2")  # From the range that is set aside for tests.
WIRE = "wire"
# Stands in for ssh. The second host has another name, and an empty folder where the files are.
AGENT = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
shift
exec ip netns exec {namespace} unshare --uts \\
    sh -c "hostname second && mount -t tmpfs none '{files}' && cd '{files}' && $*"
"""


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


def wait_until_up(namespace):
    """The kernel may take a second to report a new link as running, and until then MPI skips it."""
    for _ in range(200):
        if "state UP" in ip("-n", namespace, "link", "show", WIRE):
            return
        time.sleep(0.05)
    pytest.fail(f"the link of {namespace} did not come up")


@pytest.fixture
def hosts():
    if os.geteuid() or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    names, made = [f"neuromachine-{os.getpid()}-{number}" for number in (1, 2)], []
    try:
        for name in names:
            try:
                ip("netns", "add", name)
            except subprocess.CalledProcessError as error:
                pytest.skip(f"network namespaces cannot be made here: {error.stderr}")
            made.append(name)
        ip("-n", names[0], "link", "add", WIRE, "type", "veth", "peer", WIRE, "netns", names[1])
        for name, address in zip(names, ADDRESSES, strict=True):
            ip("-n", name, "address", "add", f"{address}/30", "dev", WIRE)
            for device in ("lo", WIRE):
                ip("-n", name, "link", "set", device, "up")
        for name in names:
            wait_until_up(name)
        yield names
    finally:
        for name in made:
            ip("netns", "delete", name)


def launcher(agent):
    hosts = ",".join(ADDRESSES)
    if "Open" in run_to_end([mpirun(), "--version"]).stdout:
        return [mpirun(), "--host", hosts, "--mca", "plm_rsh_agent", agent, "--bind-to", "none"]
    return [mpirun(), "-hosts", hosts, "-launcher", "ssh", "-launcher-exec", agent, "-iface", WIRE]


@pytest.mark.slow
def test_a_run_across_two_hosts_of_which_one_has_the_files(hosts, tmp_path):
    (files := tmp_path / "files").mkdir()
    save_classifier(files)
    (files / "m.toml").write_text('topology = "torus:4x2"')
    line = ["run", "model.onnx", "--input", "x.npy", "--machine", "m.toml", "--mapping", "tensor"]
    alone = run_json(*line, "--output", "alone.npz", cwd=files)

    agent = tmp_path / "agent"
    agent.write_text(AGENT.format(namespace=hosts[1], files=files))
    agent.chmod(0o755)
    command = [sys.executable, "-m", "neuromachine", *line, "--output", "y.npz", "--json", "-"]
    finished = run_to_end(
        ["ip", "netns", "exec", hosts[0], *launcher(agent), "-n", 2, *command],
        cwd=files,
        UCX_TLS="tcp,self",  # It would notice that the hosts share memory.
    )
    assert finished.returncode == 0, finished.stderr
    shared = json.loads(finished.stdout)
    assert (alone.pop("simulator")["ranks"], shared.pop("simulator")["ranks"]) == (1, 2)
    assert shared == alone
    np.testing.assert_equal(dict(np.load(files / "y.npz")), dict(np.load(files / "alone.npz")))
    (wire,) = json.loads(ip("-n", hosts[1], "-json", "-statistics", "link", "show", WIRE))
    assert wire["stats64"]["rx"]["packets"] > 50
