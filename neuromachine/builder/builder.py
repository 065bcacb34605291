"""A whole program: the code of its nodes and of the host, and its inputs and outputs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from neuromachine.errors import InputError
from neuromachine.isa.image import Array, Image, Port
from neuromachine.isa.operands import View, streamed_view
from neuromachine.isa.table import HOST
from neuromachine.machine import Settings

from .code import Code, machine_array
from .inputs import FIXED_INPUTS, FIXED_TITLES


class Builder:
    """Builds an image for one machine. `samples`, `layers` and `notes` are as in `Image`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.host = Code(settings, [HOST])
        self.samples = 0
        self.layers: list[str] = []
        self.notes: dict[str, Any] = {}
        self._codes: list[Code] = []
        self._inputs: list[Port] = []
        self._outputs: list[Port] = []

    def code(self, nodes: int | Iterable[int] | None = None) -> Code:
        """Start the code of one node, of several, or by default of all that get no other."""
        chosen = None if nodes is None else list(nodes) if isinstance(nodes, Iterable) else [nodes]
        self._codes.append(Code(self.settings, chosen, self.host))
        return self._codes[-1]

    def input(
        self,
        name: str,
        shape: Sequence[int],
        dtype: DTypeLike = "float32",
        *,
        example: ArrayLike | None = None,
        streamed: bool = False,
        shown_as: str | None = None,
        scale: float | None = None,
    ) -> View:
        """An input in the host's memory, for the host's code to post. See `Port`."""
        values = None if example is None else machine_array(example)
        port = Port(name, streamed, values, shown_as, scale)
        return self._port(self._inputs, port, shape, dtype)

    def inputs(self, arrays: Mapping[str, Array], fixed: Iterable[str] = ()) -> dict[str, View]:
        """An input for each of `take_inputs`' arrays, which is also its example.

        `fixed` names those whose values shape the code, so that the image takes no others.
        """
        if names := [name for name in fixed if name in arrays]:
            self.notes.setdefault(FIXED_INPUTS, []).extend(names)
        return {name: self.input(name, x.shape, x.dtype, example=x) for name, x in arrays.items()}

    def fix_titles(self, name: str, columns: Sequence[str]) -> None:
        """The code expects these columns of an input, so the image takes no other header."""
        self.notes.setdefault(FIXED_TITLES, {})[name] = list(columns)

    def output(
        self,
        name: str,
        shape: Sequence[int],
        dtype: DTypeLike = "float32",
        *,
        streamed: bool = False,
        shown_as: str | None = None,
        scale: float | None = None,
    ) -> View:
        """An output in the host's memory, for the host's code to receive into."""
        return self._port(self._outputs, Port(name, streamed, None, shown_as, scale), shape, dtype)

    def image(self) -> Image:
        sections = tuple(code.writer.finish() for code in self._codes)
        named = [*self.layers, *(name for each in sections for name in dict.fromkeys(each.layers))]
        return Image(
            sections,
            self.host.writer.finish(),
            tuple(self._inputs),
            tuple(self._outputs),
            self.settings.topology,
            self.samples,
            tuple(name for name in dict.fromkeys(named) if name),
            self.notes,
        )

    def _port(self, ports: list[Port], port: Port, shape: Sequence[int], dtype: DTypeLike) -> View:
        if any(segment.name == port.name for segment in self.host.writer.segments):
            raise InputError(f"the host already has a tensor named {port.name!r}")
        ports.append(port)
        view = self.host.tensor(shape, dtype, port.name)
        return streamed_view(view) if port.streamed else view
