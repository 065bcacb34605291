"""Images as `.nmx` files: a zip of JSON and NumPy arrays. `docs/images.md` describes the format."""

from collections.abc import Iterable, Iterator, Sequence
from math import prod
from os import PathLike
from typing import IO, Annotated, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import msgspec
import numpy as np
from msgspec import Meta, Struct

from .errors import InputError
from .image import Array, Image, Port, Section, Segment
from .limits import DAMAGE, check_archive, tolerating_old_headers
from .operands import element_type

FORMAT = 1
MAX_INDEX_BYTES = 2**28
_INDEX = "image.json"

Count = Annotated[int, Meta(ge=0)]


class _Version(Struct):
    format: Annotated[int, Meta(ge=1)]


class _Block(Struct, array_like=True):
    dtype: str
    shape: tuple[Count, ...]


class _Segment(Struct, array_like=True):
    name: str
    dtype: str
    shape: tuple[Count, ...]
    blocks: list[Count]
    writable: bool


class _Section(Struct):
    nodes: tuple[int, ...] | None
    words: Count
    instructions: Count
    segments: list[_Segment]


class _Port(Struct):
    name: str
    streamed: bool
    example: Count | None
    dtype: str | None
    scale: float | None


class _Index(_Version):
    topology: str | None
    samples: Count
    layers: tuple[str, ...]
    notes: dict[str, Any]
    inputs: list[_Port]
    outputs: list[_Port]
    sections: list[_Section]
    host: _Section | None
    blocks: list[_Block]
    texts: list[str]


def save_image(image: Image, file: IO[bytes]) -> None:
    """Write an image. The same image always gives the same bytes."""
    sections = [*image.sections, *filter(None, [image.host])]
    blocks = {id(block): block for block in image_blocks(image)}
    numbers = {key: number for number, key in enumerate(blocks)}
    texts: dict[str, int] = {}
    columns = {
        "code": [section.code for section in sections],
        "places": [_numbered(section.places, texts) for section in sections],
        "layers": [_numbered(section.layers, texts) for section in sections],
    }
    index = _Index(
        FORMAT,
        image.topology,
        image.samples,
        image.layers,
        dict(image.notes),
        [_stored_port(port, numbers) for port in image.inputs],
        [_stored_port(port, numbers) for port in image.outputs],
        [_stored_section(section, numbers) for section in image.sections],
        _stored_section(image.host, numbers) if image.host else None,
        [_Block(block.dtype.name, block.shape) for block in blocks.values()],
        list(texts),
    )
    with ZipFile(file, "w") as archive:
        archive.writestr(_entry(_INDEX, ZIP_DEFLATED), msgspec.json.encode(index))
        for name, parts in columns.items():
            _write_joined(archive, _entry(f"{name}.npy", ZIP_DEFLATED), "int64", parts)
        for dtype in sorted({block.dtype for block in index.blocks}):
            # Weights hardly compress, and trying would take most of the time.
            parts = [block for block in blocks.values() if block.dtype.name == dtype]
            _write_joined(archive, _entry(f"blocks/{dtype}.npy", ZIP_STORED), dtype, parts)


def image_blocks(image: Image) -> Iterator[Array]:
    """Every use of an array in an image, in a fixed order."""
    for section in filter(None, [*image.sections, image.host]):
        for segment in section.segments:
            yield from segment.data
    yield from (port.example for port in image.inputs + image.outputs if port.example is not None)


def _numbered(names: Iterable[str], texts: dict[str, int]) -> Array:
    return np.array([texts.setdefault(name, len(texts)) for name in names], np.int64)


def _stored_port(port: Port, numbers: dict[int, int]) -> _Port:
    scale = None if port.scale is None else float(port.scale)
    return _Port(port.name, port.streamed, numbers.get(id(port.example)), port.dtype, scale)


def _stored_section(section: Section, numbers: dict[int, int]) -> _Section:
    segments = [
        _Segment(x.name, x.dtype, x.shape, [numbers[id(block)] for block in x.data], x.writable)
        for x in section.segments
    ]
    return _Section(section.nodes, len(section.code), len(section.places), segments)


def _entry(name: str, compression: int) -> ZipInfo:
    entry = ZipInfo(name)  # Its date is fixed.
    entry.compress_type = compression
    entry.create_system, entry.external_attr = 3, 0o644 << 16
    return entry


def _write_joined(archive: ZipFile, entry: ZipInfo, dtype: str, parts: Sequence[Array]) -> None:
    """Write the parts as one flat array, without joining them in memory."""
    stored = np.dtype(dtype).newbyteorder("<")
    size = sum(part.size for part in parts)
    header = {"descr": stored.str, "fortran_order": False, "shape": (size,)}
    with archive.open(entry, "w", force_zip64=True) as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        for part in parts:
            stream.write(part.astype(stored, copy=False).tobytes())


def load_image(path: str | PathLike[str]) -> Image:
    """Read an image of this or any earlier format."""
    try:
        file = open(path, "rb")  # noqa: SIM115 (only opening is guarded here)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        with file, ZipFile(file) as archive:
            check_archive(archive)
            text = _index_text(archive)
            version = msgspec.json.decode(text, type=_Version).format
            if version <= FORMAT:
                return _Reader(archive, msgspec.json.decode(text, type=_Index)).image()
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not an image: {error}") from None
    raise InputError(
        f"{path} has image format {version}, and this release reads up to {FORMAT}; "
        "upgrade neuromachine"
    )


def _index_text(archive: ZipFile) -> bytes:
    if (size := archive.getinfo(_INDEX).file_size) > MAX_INDEX_BYTES:
        raise InputError(f"its index has {size:,} bytes, and the limit is {MAX_INDEX_BYTES:,}")
    with archive.open(_INDEX) as stream:
        return stream.read(size + 1)


class _Reader:
    """Cuts the flat arrays of a file back into pieces, in the order in which they were written."""

    def __init__(self, archive: ZipFile, index: _Index) -> None:
        self.archive = archive
        self.index = index
        self.unread: dict[str, Array] = {}
        self.texts = np.array(index.texts, object)
        self.blocks = [
            self.take(f"blocks/{block.dtype}", block.dtype, prod(block.shape)).reshape(block.shape)
            for block in index.blocks
        ]

    def image(self) -> Image:
        index = self.index
        sections = tuple(map(self.section, index.sections))
        host = self.section(index.host) if index.host else None
        inputs, outputs = (tuple(map(self.port, ports)) for ports in (index.inputs, index.outputs))
        if any(rest.size for rest in self.unread.values()):
            raise ValueError("it holds more than its index lists")
        return Image(
            sections,
            host,
            inputs,
            outputs,
            index.topology,
            index.samples,
            index.layers,
            index.notes,
        )

    def take(self, name: str, dtype: str, count: int) -> Array:
        if name not in self.unread:
            with self.archive.open(f"{name}.npy") as stream, tolerating_old_headers():
                array = np.lib.format.read_array(stream, allow_pickle=False)
                # Reading to the end also makes the zip reader verify its checksum.
                if stream.read(1) or array.ndim != 1 or array.dtype.name != dtype:
                    raise ValueError(f"{name}.npy is not a flat array of {dtype}")
            self.unread[name] = array.astype(dtype, copy=False)
        piece, self.unread[name] = self.unread[name][:count], self.unread[name][count:]
        if len(piece) < count:
            raise ValueError(f"{name}.npy is too short")
        return piece

    def section(self, stored: _Section) -> Section:
        places, layers = (
            tuple(self.texts[self.take(name, "int64", stored.instructions)])
            for name in ("places", "layers")
        )
        segments = tuple(self.segment(each, len(stored.nodes or ())) for each in stored.segments)
        code = self.take("code", "int64", stored.words)
        return Section(stored.nodes, code, segments, places, layers)

    def segment(self, stored: _Segment, node_count: int) -> Segment:
        data = tuple(self.blocks[number] for number in stored.blocks)
        if len(data) not in (0, 1, node_count) or any(x.dtype.name != stored.dtype for x in data):
            raise ValueError(f"the data of {stored.name} do not fit it")
        return Segment(stored.name, element_type(stored.dtype), stored.shape, data, stored.writable)

    def port(self, stored: _Port) -> Port:
        host = self.index.host
        if host is None or all(segment.name != stored.name for segment in host.segments):
            raise ValueError(f"the host has no tensor {stored.name!r}")
        example = None if stored.example is None else self.blocks[stored.example]
        return Port(stored.name, stored.streamed, example, stored.dtype, stored.scale)
