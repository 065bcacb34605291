"""A recorded run as files: a timeline for Perfetto, and its messages for a replay."""

from neuromachine.ext.engine import Outflow, Reader, Role, TimelineWriter, write_message_rows
from neuromachine.files.access import FilePath, write_whole
from neuromachine.files.messages import COLUMNS, NETWORK
from neuromachine.simulation.critical_path import account_names, io_account
from neuromachine.simulation.result import Result
from neuromachine.simulation.tape import ROLE, Tape


def write_trace(
    path: FilePath, tape: Tape, result: Result, path_steps: Reader, window: tuple[int, int]
) -> None:
    names, topology = account_names(result), result.machine.fabric
    with write_whole(path) as file:
        out = Outflow(file.write)
        writer = TimelineWriter(out, topology.label, topology.count, names, *window)
        writer.write_path(path_steps)
        for phase in tape.phases:
            account = io_account(tape, phase, names)
            for track in phase.tracks:
                writer.write_track(phase.read(track), phase.start_ps, account)
        out.flush()


def write_messages(path: FilePath, tape: Tape, result: Result) -> None:
    solving, with_network = tape.phases[-1], result.machine.fabric.networks > 1
    sends = [solving.read(track) for track in solving.tracks[solving.tracks[:, ROLE] == Role.SENDS]]
    with write_whole(path) as file:
        out = Outflow(file.write)
        out.write(f"{','.join(COLUMNS + (NETWORK,) * with_network)}\n".encode())
        write_message_rows(out, sends, with_network)
        out.flush()
