"""A recorded run as files: a timeline for Perfetto, and its messages for a replay."""

from neuromachine.ext.engine import Outflow, Reader, Role, TimelineWriter, write_message_rows
from neuromachine.files.access import FilePath, write_whole
from neuromachine.files.messages import COLUMNS, NETWORK
from neuromachine.machine import Topology
from neuromachine.simulation.tape import ROLE, Tape


def write_trace(
    path: FilePath,
    tape: Tape,
    title: str,
    topology: Topology,
    window: tuple[int, int],
    path_steps: Reader | None = None,
) -> None:
    with write_whole(path) as file:
        out = Outflow(file.write)
        writer = TimelineWriter(out, title, topology.count, tape.accounts, *window)
        if path_steps:
            writer.write_path(path_steps)
        for phase in tape.phases:
            account = tape.io_account(phase)
            for track in phase.tracks:
                writer.write_track(phase.read(track), phase.start_ps, account)
        out.flush()


def write_messages(path: FilePath, tape: Tape, topology: Topology) -> None:
    solving, with_network = tape.phases[-1], topology.networks > 1
    sends = [solving.read(track) for track in solving.tracks[solving.tracks[:, ROLE] == Role.SENDS]]
    with write_whole(path) as file:
        out = Outflow(file.write)
        out.write(f"{','.join(COLUMNS + (NETWORK,) * with_network)}\n".encode())
        write_message_rows(out, sends, with_network)
        out.flush()
