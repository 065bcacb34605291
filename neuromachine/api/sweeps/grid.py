"""A sweep's points, each under a key that tells it from any other run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from neuromachine.errors import InputError
from neuromachine.files.access import FilePath
from neuromachine.files.arrays import by_name

from ..build import checked_seed
from .axes import Axis, Values, checked_changes, checked_mapping, read_axes
from .fingerprints import file_digest, fingerprint
from .points import Point, column_of, points_of
from .subject import Subject


@dataclass(frozen=True)
class Grid:
    """`options` holds the `machine`, `mapping` and `seed` of a point that does not vary them."""

    subject: Subject
    vary: Mapping[str, Values]
    options: Mapping[str, Any]
    overrides: Mapping[str, Any]
    faults: Sequence[str]
    params: Mapping[str, Any]

    @cached_property
    def varied(self) -> list[str]:
        return list(map(column_of, self._axes))

    @cached_property
    def points(self) -> dict[str, Point]:
        """A key holds the fingerprints of the program, of the inputs and of the rest."""
        subject, options = self.subject, dict(self.options)
        options |= {"mapping": checked_mapping(options["mapping"])}
        options |= {"seed": checked_seed(options["seed"])}
        changes, parameters = checked_changes(self.overrides), subject.program.parameters
        points, content = {}, cache(file_digest)
        for point in points_of(self._axes, options, changes, self.faults, parameters, self.params):
            files = [content(str(file)) for file in point.files]
            rest = fingerprint(subject.options, point.settings, point.cells, point.params, files)
            key = "-".join([*subject.fingerprints, rest])
            points[key] = replace(point, key=key)
        if by_name(subject.calibrate) and not any(map(_is_fixed_point, points.values())):
            raise InputError("--calibrate is for fixed point: set or vary coprocessor.format")
        return points

    @property
    def files(self) -> list[FilePath]:
        """All that the sweep reads, among other names."""
        names = {point.cells[key] for point in self.points.values() for key in _MAY_NAME_FILES}
        own = {file for point in self.points.values() for file in point.files}
        return [*self.subject.files, *own, *map(str, names)]

    def difference(self, key: str) -> str:
        """What sets a row that is none of these points apart."""
        program, inputs, *_ = *key.split("-"), ""
        if program != self.subject.fingerprints[0]:
            return "another program or model, or another version of the simulator"
        if inputs != self.subject.fingerprints[1]:
            return "other inputs or labels"
        return "other settings, parameters or options, or with a value that --vary now leaves out"

    @cached_property
    def _axes(self) -> list[Axis]:
        return read_axes(self.vary, self.subject.program.parameters)


_MAY_NAME_FILES = ("machine", "topology")


def _is_fixed_point(point: Point) -> bool:
    return point.cells["coprocessor.format"] != "float32"
