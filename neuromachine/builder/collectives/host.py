"""Feeding inputs and collecting outputs. Each call adds to the host's code as well."""

from collections.abc import Iterator
from contextlib import contextmanager

from neuromachine.errors import InputError
from neuromachine.isa.operands import View
from neuromachine.isa.table import HOST

from ..code import Code
from ..processor import Variable
from ..shares import Share
from .lines import post, receive
from .operations import broadcast, check_root


def feed(code: Code, x: View) -> View:
    """A new tensor that holds the host's `x` on every node. The host's node broadcasts it."""
    host, entry = host_of(code), code.settings.host.node
    fed = code.tensor(x.fixed_shape, x.dtype, host.writer.segments[x.segment].name)
    post(host, x, entry)
    with code.when(code.id, "==", entry):
        receive(code, fed, HOST)
    broadcast(code, fed, entry)
    return fed


def feed_shares(share: Share, x: View) -> View:
    """A new tensor that holds each node's share of the rows of the host's `x`."""
    code, host = share.code, host_of(share.code)
    name = host.writer.segments[x.segment].name
    fed = share.tensor(*x.fixed_shape[1:], dtype=x.dtype, name=name)
    with _owners(share, x) as (node, rows):
        post(host, rows, node)
        receive(code, fed, HOST)
    return fed


def collect(code: Code, y: View, x: View, root: int = 0) -> None:
    """Put one node's `x` in the host's `y`."""
    check_root(code, root)
    if (y.dtype, y.size) != (x.dtype, x.size):
        raise _mismatch(y, x)
    with code.when(code.id, "==", root):
        post(code, x, HOST)
    receive(host_of(code), y, root)


def collect_shares(share: Share, y: View, x: View) -> None:
    """Put each node's `x`, which has its share of the rows only, in the host's `y`."""
    if y.dtype != x.dtype or share.of(y).shape != x.shape:
        raise _mismatch(y, x)
    with _owners(share, y) as (node, rows):
        post(share.code, x, HOST)
        receive(host_of(share.code), rows, node)


@contextmanager
def _owners(share: Share, x: View) -> Iterator[tuple[Variable, View]]:
    """Run a block on the nodes that have rows of `x`, and on the host once for each of them."""
    code, split = share.code, share.split
    share.check(x)
    with code.when(code.id, "<", split.owners), host_of(code).repeat(split.owners) as node:
        yield node, split.part(x, node)


def host_of(code: Code) -> Code:
    if code.host is None:
        raise InputError("feeding and collecting need a code that came from Builder.code()")
    return code.host


def _mismatch(y: View, x: View) -> InputError:
    return InputError(f"cannot collect {x.dtype} of shape {x.shape} in {y.dtype} of {y.shape}")
