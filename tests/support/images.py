"""Comparing images."""

from dataclasses import fields, replace

from neuromachine import Image


def contents(image, places=True):
    """All of an image as plain values. Each block has a number, which shows what is shared."""
    numbers = {}

    def block(array):
        number = numbers.setdefault(id(array), len(numbers))
        return number, array.dtype.name, array.shape, array.tobytes()

    def section(each):
        segments = [vars(replace(x, data=list(map(block, x.data)))) for x in each.segments]
        lines = list(each.places) if places else None
        return each.nodes, each.code.tolist(), segments, lines, list(each.layers)

    def port(each):
        return vars(each) | {"example": None if each.example is None else block(each.example)}

    return {field.name: getattr(image, field.name) for field in fields(Image)} | {
        "sections": list(map(section, image.sections)),
        "host": image.host and section(image.host),
        "inputs": list(map(port, image.inputs)),
        "outputs": list(map(port, image.outputs)),
    }
