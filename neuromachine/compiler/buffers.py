"""The buffers of a schedule: working memory, slices of constants, and the host's ports."""

import numpy as np

from neuromachine.isa.image import Array
from neuromachine.isa.operands import ELEMENT_BYTES
from neuromachine.isa.table import HOST

from .layout import Ints, Layout
from .operations import Constant, Views
from .primitives import Access, Per, Tensor


class Buffers:
    """Numbers the buffers. Each holds one box without gaps, last axis first."""

    def __init__(self) -> None:
        self.slots: list[int] = []
        self.sizes: list[int] = []
        self.lives: list[Per] = []
        self.constants: dict[int, Constant] = {}
        self.ports: dict[int, str] = {}
        self._slices: dict[tuple[object, ...], Constant] = {}
        self._holders: dict[tuple[int, int], int] = {}

    def working(self, dtype: str, boxes: Layout, per: Per = Per.SAMPLE) -> Views:
        numbers = len(self.slots) + np.arange(len(boxes))
        self.slots += boxes.slots.tolist()
        self.sizes += (boxes.volumes * ELEMENT_BYTES[dtype]).tolist()
        self.lives += [per] * len(boxes)
        return _dense(dtype, numbers, boxes, np.maximum(boxes.volumes, 1) * (per == Per.SAMPLE))

    def port(self, name: str, tensor: Tensor, slot: int = HOST) -> tuple[Layout, Views]:
        self.ports[len(self.slots)] = name
        whole = Layout.whole(slot, tensor.shape)
        return whole, self.working(tensor.dtype, whole, tensor.per)

    def constant(self, access: Access, boxes: Layout) -> Views:
        """Equal slices are one array, which the host sends once, and a slot holds once."""
        numbers, tensor = [], access.tensor
        rows = zip(boxes.slots.tolist(), boxes.low.tolist(), boxes.high.tolist(), strict=True)
        for slot, low, high in rows:
            key = (tensor, repr(access.fill), *low, *high)
            if key not in self._slices:
                self._slices[key] = Constant(tensor.name, _slice(access, low, high))
            constant = self._slices[key]
            number = self._holders.setdefault((slot, id(constant)), len(self.slots))
            if number == len(self.slots):
                self.constants[number] = constant
                self.slots.append(slot)
                self.lives.append(Per.BATCH)
                self.sizes.append(constant.values.nbytes)
            numbers.append(number)
        return _dense(tensor.dtype, np.array(numbers), boxes, np.zeros(len(boxes), np.int64))


def _dense(dtype: str, numbers: Ints, boxes: Layout, sample_strides: Ints) -> Views:
    extents = np.maximum(boxes.shapes, 1)  # A stride of 0 would mean repetition.
    strides = extents[:, ::-1].cumprod(axis=1)[:, ::-1] // extents
    return Views(dtype, numbers, np.zeros_like(numbers), sample_strides, strides)


def _slice(access: Access, low: list[int], high: list[int]) -> Array:
    values = np.asarray(access.tensor.value, access.tensor.dtype)
    if all(0 <= a <= b <= size for a, b, size in zip(low, high, values.shape, strict=True)):
        return values[tuple(map(slice, low, high))] if low else values
    start, stop = np.clip([low, high], 0, values.shape)
    padded = np.full(np.subtract(high, low), access.fill, values.dtype)
    if (start < stop).all():
        padded[(*map(slice, start - low, stop - low),)] = values[(*map(slice, start, stop),)]
    return padded
