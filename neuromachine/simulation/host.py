"""The host's memory: the inputs that it feeds, and the outputs that it collects."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from neuromachine.builder import InputForm, bind_inputs, name_inputs, random_input
from neuromachine.errors import InputError
from neuromachine.isa.image import ECHO, Array, Image, Port, Segment, check_port
from neuromachine.isa.limits import check_memory, check_samples

from .result import Column


class Host:
    """Binds an image's ports for one run. `memory` holds their arrays, in the machine's types."""

    def __init__(
        self, image: Image, given: Mapping[str, Array], seed: int, timing_only: bool
    ) -> None:
        self._image, self._timing_only = image, timing_only
        segments = image.host.segments if image.host else ()
        self._segments = {each.name: each for each in segments}
        self._check_ports()
        self.inputs, streamed_samples = self._bind(given)
        self.samples = image.samples if streamed_samples is None else streamed_samples
        self._check_size()
        self.overflows = 0
        self.memory = {port.name: self._zeros(port) for port in (*image.inputs, *image.outputs)}
        for port in () if timing_only else image.inputs:
            if port.name not in self.inputs:
                shape, dtype = self.memory[port.name].shape, self._shown_type(port)
                self.inputs[port.name] = random_input(seed, port.name, shape, dtype)
            self.memory[port.name] = self._fed(port)

        streamed = [port for port in image.outputs if port.streamed]
        watched = {port.name for port in streamed or image.outputs}
        self.sample_bytes: Column = np.array(
            [each.size_bytes * (each.name in watched) for each in segments], np.int64
        )
        # When each sample's outputs were complete. Without streaming, all are one sample's.
        self.collected_ps: Column = np.full(self.samples if streamed else min(len(watched), 1), -1)

    def values(self, overflows: int) -> dict[str, Any]:
        """The host's fields of a result, given the nodes' overflows."""
        return {
            "result": dict(self._image.notes),
            "inputs": self.inputs,
            "outputs": self.outputs(),
            "overflows": overflows + self.overflows,
        }

    def outputs(self) -> dict[str, Array]:
        ports = () if self._timing_only else self._image.outputs
        return {port.name.removesuffix(ECHO): self._shown(port) for port in ports}

    def _check_ports(self) -> None:
        """The engine relies on each port's having a tensor of its own."""
        segments = self._image.host.segments if self._image.host else ()
        tensors = Counter(segment.name for segment in segments)
        streamed: dict[str, bool] = {}
        for port in (*self._image.inputs, *self._image.outputs):
            if tensors[port.name] != 1:
                count = tensors[port.name] or "no"
                raise InputError(f"the host has {count} tensors for the port {port.name!r}")
            if streamed.setdefault(port.name, port.streamed) != port.streamed:
                raise InputError(f"the port {port.name!r} is both streamed and not")
            check_port(port, self._segments[port.name])

    def _check_size(self) -> None:
        check_samples(self.samples)
        # An input is held as it was given and as it is fed, and an output as it is shown too.
        size = sum(
            2 * self._segments[port.name].size_bytes * (self.samples if port.streamed else 1)
            for port in (*self._image.inputs, *self._image.outputs)
        )
        check_memory(size, "the inputs and outputs")

    def _bind(self, given: Mapping[str, Array]) -> tuple[dict[str, Array], int | None]:
        ports = self._image.inputs
        forms = {
            port.name: InputForm(self._segment(port).shape, self._shown_type(port), port.streamed)
            for port in ports
        }
        examples = {port.name: port.example for port in ports if port.example is not None}
        arrays = examples | name_inputs(forms, given)
        # Random values beside real ones would give answers that look real.
        if given and (missing := [name for name in forms if name not in arrays]):
            raise InputError(f"give all inputs or none; missing: {', '.join(missing)}")
        return bind_inputs(forms, arrays)

    def _segment(self, port: Port) -> Segment:
        return self._segments[port.name]

    def _shown_type(self, port: Port) -> str:
        return port.dtype or ("float32" if port.scale else self._segment(port).dtype)

    def _zeros(self, port: Port) -> Array:
        segment = self._segment(port)
        shape = segment.shape
        if port.streamed:
            shape = (self.samples * (shape[0] if shape else 1), *shape[1:])
        return np.zeros(shape, segment.dtype)

    def _fed(self, port: Port) -> Array:
        values, dtype = self.inputs[port.name], self._segment(port).dtype
        if port.scale:
            if np.isnan(values).any():
                raise InputError(f"input {port.name!r} holds NaN, which {dtype} cannot express")
            steps = np.rint(values.astype(np.float64) / port.scale)
            values = np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max)
            self.overflows += int(np.count_nonzero(values != steps))
        return np.array(values, dtype, order="C")

    def _shown(self, port: Port) -> Array:
        values = self.memory[port.name]
        return np.asarray(values * port.scale if port.scale else values, self._shown_type(port))
