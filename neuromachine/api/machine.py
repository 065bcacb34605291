"""`Machine`: the one object that users need. Under `mpirun`, every rank makes the same calls."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from msgspec.structs import replace

from neuromachine import simulation
from neuromachine.errors import InputError
from neuromachine.files.access import FilePath, check_writable, is_path
from neuromachine.files.arrays import Source, Sources
from neuromachine.files.messages import Messages, read_messages, write_deliveries
from neuromachine.isa.image import Image
from neuromachine.machine import Settings, Topology, load_settings, preset_names
from neuromachine.machine.damage import Damage
from neuromachine.machine.faults import refuse_value_faults
from neuromachine.machine.files import machine_files
from neuromachine.machine.links import is_edge_file
from neuromachine.machine.values import parse_time_ps
from neuromachine.simulation import Node, NodeHandle, Progress
from neuromachine.simulation.ranks import SOLO, world
from neuromachine.simulation.result import Result

from .build import Build, checked_seed
from .call import Call
from .campaigns import TRIALS
from .loads import Loads, parse_loads
from .models import Model
from .programs import Runnable
from .recording import RecordingOptions
from .run import Run

if TYPE_CHECKING:
    from neuromachine.debugger import Debugger
    from neuromachine.report.campaign import Campaign


class Machine:
    """A preset or a `.toml` file, with another topology or with settings changed by dotted key.

    `faults` are specs such as `"link:3-4@20us"`, which add to those of the file. `files` are
    those that the machine was read from, which no output may replace.
    """

    def __init__(
        self,
        machine: FilePath = "reference",
        topology: FilePath | None = None,
        settings: Mapping[str, Any] | None = None,
        faults: Sequence[str] = (),
    ) -> None:
        overrides = {**(settings or {}), **({} if topology is None else {"topology": topology})}
        has_edge_file = is_edge_file(str(overrides.get("topology", "")))
        readers = SOLO if machine in preset_names() and not has_edge_file else world()
        self.settings: Settings = readers.share(lambda: load_settings(machine, overrides, faults))
        self.files = [*readers.share(lambda: machine_files(machine)), overrides.get("topology")]

    @classmethod
    def of(cls, settings: Settings) -> "Machine":
        """The machine of settings that have been read already, such as a result's."""
        machine = cls.__new__(cls)
        machine.settings, machine.files = settings, []
        return machine

    def __repr__(self) -> str:
        return f"<Machine {self.topology.label}>"

    @property
    def topology(self) -> Topology:
        return self.settings.fabric

    def run(
        self,
        program: Runnable,
        inputs: Sources | None = None,
        params: Mapping[str, Any] | None = None,
        mapping: str = "auto",
        seed: int = 0,
        timing_only: bool = False,
        *,
        calibrate: Sources | None = None,
        labels: Source | None = None,
        check: bool = False,
        output: FilePath | None = None,
        max_time: str | None = None,
        nodes: Mapping[int, Callable[[Node], Any]] | None = None,
        processes: Mapping[int, Callable[[NodeHandle], Any]] | None = None,
        direct: bool = True,
        debug: "Callable[[Debugger], object] | None" = None,
        html: FilePath | None = None,
        progress: Progress | None = None,
        **record: Unpack[RecordingOptions],
    ) -> Result:
        """Run a program, as `neuromachine run` does.

        `program` is a name, a path, an `Image`, an ONNX model, a function `build(job)`, or a
        generator function that every node runs. `inputs` and `calibrate` are an array or a file,
        or several of them by name. `nodes` gives some nodes a generator function in place of the
        program, and `processes` starts one beside a node. `direct=False` wakes machine code
        through SimPy alone, which is slower and gives the same result. `max_time` is a simulated
        time with its unit, such as `"20us"`, at which a run that has not ended fails. `debug` is
        called with a `Debugger` when solving begins, and the run goes on when it returns. `html`
        names a file for the page of the run, here and in `train`, `traffic` and `replay`.
        All of them also take `trace`, `trace_window`, `critical_path` and `messages_csv`.
        """
        ranks = world()
        attach = debug and _attachment(debug)
        max_time_ps = None if max_time is None else parse_time_ps("--max-time", max_time)
        build = Build(self.settings, program, inputs, params, mapping, seed, calibrate)
        call = Call(self.settings, [*self.files, *build.files, labels, output], html, record)
        run = Run(build, timing_only, labels, check, output)
        runs_on_nodes, script = ranks.share(run.prepare)
        generators = {}
        if runs_on_nodes:
            main = ranks.together(lambda: build.node_function(None if ranks.is_first else script))
            generators = dict.fromkeys(Damage(self.settings).living.tolist(), main)
        image, fed = run.image_and_inputs if ranks.is_first else (None, {})
        result = call.recording.of(
            simulation.simulate,
            image,
            inputs=fed,
            seed=checked_seed(seed),
            timing_only=timing_only,
            generators=generators | dict(nodes or {}),
            processes=dict(processes or {}),
            direct=direct,
            patches=build.patches if image else {},
            debug=attach,
            max_time_ps=max_time_ps,
            progress=progress,
        )
        figures, request = ranks.share(lambda: (run.conclude(result), run.request()))
        return call.finish(replace(result, result=result.result | figures), request)

    def train(
        self,
        model: Model,
        inputs: Sources,
        labels: Source,
        *,
        loss: str = "cross-entropy",
        epochs: int = 10,
        batch: int = 32,
        rate: float = 0.01,
        momentum: float = 0.0,
        shuffle: bool = True,
        params: Mapping[str, Any] | None = None,
        mapping: str = "auto",
        seed: int = 0,
        output: FilePath | None = None,
        html: FilePath | None = None,
        progress: Progress | None = None,
        **record: Unpack[RecordingOptions],
    ) -> Result:
        """Train an ONNX model, its file, or `"mlp"`, as `neuromachine train` does.

        The result's outputs are the new weights, by name, and the loss of every sample. `output`
        names an `.onnx` file for the trained model.
        """
        from .training import Training

        ranks = world()
        build = Build(self.settings, model, inputs, params, mapping, seed)
        call = Call(self.settings, [*self.files, *build.files, labels, output], html, record)
        training = Training(build, labels, loss, epochs, batch, rate, momentum, shuffle, output)
        ranks.share(training.prepare)
        image, fed = training.image_and_inputs if ranks.is_first else (None, {})
        result = call.recording.of(
            simulation.simulate, image, inputs=fed, seed=checked_seed(seed), progress=progress
        )
        figures, request = ranks.share(lambda: (training.conclude(result), training.request()))
        return call.finish(replace(result, result=result.result | figures), request)

    def faults(
        self,
        program: Runnable,
        inputs: Sources,
        labels: Source,
        *,
        kind: str | None = None,
        counts: str | Iterable[int] | None = None,
        trials: int = TRIALS,
        exhaustive: bool = False,
        stuck_at: float = 0.0,
        rank: str | Iterable[str] | None = None,
        params: Mapping[str, Any] | None = None,
        mapping: str = "auto",
        seed: int = 0,
        calibrate: Sources | None = None,
        jobs: int | None = None,
        csv: FilePath | None = None,
        html: FilePath | None = None,
        progress: Progress | None = None,
    ) -> "Campaign":
        """Measure accuracy under faults, and rank the parts, as `neuromachine faults` does."""
        from .campaigns.conduct import Conductor
        from .campaigns.design import checked_options

        options = checked_options(
            kind=kind,
            counts=counts,
            trials=trials,
            exhaustive=exhaustive,
            stuck_at=stuck_at,
            rank=rank,
        )
        build = Build(self.settings, program, inputs, params, mapping, seed, calibrate)
        return Conductor(build, labels, options, csv, html, self.files, progress).conduct(jobs)

    def compile(
        self,
        program: Runnable,
        inputs: Sources | None = None,
        params: Mapping[str, Any] | None = None,
        mapping: str = "auto",
        seed: int = 0,
        *,
        calibrate: Sources | None = None,
        output: FilePath | None = None,
    ) -> Image:
        """The image that `run` would load. `output` names an `.nmx` file to keep it in."""
        build = Build(self.settings, program, inputs, params, mapping, seed, calibrate)
        return world().share(lambda: build.compile(output))

    def traffic(
        self,
        pattern: str = "uniform",
        load: Loads = 0.1,
        bytes: int = 256,
        messages: int = 1000,
        seed: int = 0,
        *,
        html: FilePath | None = None,
        progress: Progress | None = None,
        **record: Unpack[RecordingOptions],
    ) -> Result:
        """Have each node send `messages` of `bytes`, offering `load` of one link's bandwidth.

        Several loads, in a list or as `"0.05:1:0.05"`, give the latency-load curve.
        """
        load = parse_loads(load)
        refuse_value_faults(self.settings, "traffic")
        call = Call(self.settings, self.files, html, record)
        run: dict[str, Any] = {"size_bytes": bytes, "messages": messages, "progress": progress}
        run["seed"] = checked_seed(seed)
        if isinstance(load, list):
            if call.recording.is_wanted:
                raise InputError(
                    "a curve has many runs, and only one can be recorded: give one load"
                )
            result = simulation.run_curve(self.settings, pattern, loads=load, **run)
        else:
            result = call.recording.of(simulation.run_pattern, pattern, load=load, **run)
        options = {"pattern": pattern, "load": load, "bytes": bytes, "messages": messages}
        return call.finish(result, {"command": "traffic", **options})

    def replay(
        self,
        messages: FilePath | Iterable[Sequence[float]],
        seed: int = 0,
        *,
        deliveries: FilePath | None = None,
        html: FilePath | None = None,
        progress: Progress | None = None,
        **record: Unpack[RecordingOptions],
    ) -> Result:
        """Hand the fabric a CSV file, or rows, of (time_ns, source, target, bytes[, network]).

        The result has `delivered_ps` for each row. `deliveries` names a CSV file to keep it in.
        """
        ranks = world()
        refuse_value_faults(self.settings, "traffic")
        call = Call(self.settings, [*self.files, messages, deliveries], html, record)
        read: list[Messages] = []  # The rows' text stays on the first rank.

        def prepare() -> tuple[Any, ...]:
            if deliveries is not None:
                check_writable(deliveries, keep=[*self.files, messages])
            read.append(read_messages(messages, self.topology.count, self.topology.networks))
            rows = read[0]
            return rows.time_ps, rows.source, rows.target, rows.size_bytes, rows.network

        seed = checked_seed(seed)
        result = call.recording.of(
            simulation.replay, *ranks.share(prepare), seed=seed, progress=progress
        )
        if deliveries is not None and (delivered_ps := result.delivered_ps) is not None:
            ranks.share(lambda: write_deliveries(deliveries, read[0], delivered_ps))
        origin = str(messages) if is_path(messages) else "rows"
        return call.finish(result, {"command": "traffic", "replay": origin})


def _attachment(script: "Callable[[Debugger], object]") -> Callable[..., None]:
    from neuromachine.debugger import Debugger

    if world().count > 1:
        raise InputError(
            "the debugger needs the whole machine in one process. Start it without mpirun: "
            "the run is the same on any number of ranks"
        )
    return partial(Debugger.attach, script)
