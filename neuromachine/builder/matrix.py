"""A matrix that is shared by rows, and its products with vectors that every node has whole."""

from dataclasses import dataclass, replace

from neuromachine.isa.operands import View

from .code import Code
from .collectives import all_gather, all_reduce, feed_shares
from .shares import Share


@dataclass(frozen=True)
class Matrix:
    """A layer of weights across the machine. `part` holds this node's `rows`."""

    rows: Share
    part: View
    transposed: bool = False

    @classmethod
    def feed(cls, code: Code, x: View) -> "Matrix":
        """A new matrix that holds the host's `x`."""
        rows = Share(code, x.fixed_shape[0])
        return cls(rows, feed_shares(rows, x))

    @property
    def code(self) -> Code:
        return self.rows.code

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.rows.split.rows, self.part[0].size
        return (columns, rows) if self.transposed else (rows, columns)

    @property
    def T(self) -> "Matrix":  # noqa: N802 (NumPy's name)
        return replace(self, transposed=not self.transposed)

    def like(self) -> "Matrix":
        """A new matrix of zeros, shared in the same way."""
        return replace(self, part=self.rows.tensor(self.part[0].size))

    def times(self, y: View, x: View) -> None:
        """`y = self @ x` on every node. It is a collective."""
        if self.transposed:
            self.code.matmul(y, self.rows.of(x), self.part)
            all_reduce(self.code, y)
        else:
            self.code.matmul(self.rows.of(y), x, self.part.T)
            all_gather(self.code, y)
