"""Assembly text as lines that know where they came from, so that errors can point at them."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .errors import InputError

_TEXT = r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'"""
_TEXT_OR_COMMENT = re.compile(rf"({_TEXT})|[;#].*")
_TEXT_OR_BRACKET = re.compile(rf"{_TEXT}|([(\[{{])|([)\]}}])")
_HEAD = re.compile(r"\s*(?:(?P<label>[^\W\d]\w*):)?\s*(?P<word>[\w.]*)[ \t]*")
_COMMENT_LINE = re.compile(r"^[ \t]*[;#]+(.*)", re.MULTILINE)


class AssemblyError(InputError):
    """An error whose message starts with `file:line:column`."""


@dataclass(frozen=True)
class Line:
    """`label: word rest`, of which any part may be empty. It goes on while a bracket is open."""

    filename: str
    number: int
    head: re.Match[str]

    @property
    def label(self) -> str:
        return self.head["label"] or ""

    @property
    def word(self) -> str:
        return self.head["word"]

    @property
    def rest(self) -> str:
        return self.head.string[self.head.end() :]

    def arguments(self) -> ast.Call:
        """The rest of the line, as the arguments of a call."""
        # The filler has the width of the head, so that the parser's columns are the file's.
        source = f"{self._filler()[:-1]}({self.rest}\n)"
        match self._parse(source):
            case [ast.Expr(ast.Call(ast.Name()) as call)]:
                return call
        raise self.error("operands must be separated by commas")

    def definition(self) -> ast.stmt | None:
        """The rest of the line, as `name = value` or `name: type = value`."""
        # As above. The filler is a statement of its own here.
        statements = self._parse(f"{self._filler()[:-1]};{self.rest}")
        return statements[1] if len(statements) == 2 else None

    def error(self, message: object, node: ast.expr | None = None) -> AssemblyError:
        """An error that points at a part of the line, or else at its word."""
        if node is None:
            return self._error_at(message, 1, self.head.start("word" if self.word else "label"))
        row = (self._filler() + self.rest).split("\n")[node.lineno - 1]
        return self._error_at(message, node.lineno, len(row.encode()[: node.col_offset].decode()))

    def _filler(self) -> str:
        return "_" * max(self.head.end(), 2)

    def _parse(self, source: str) -> list[ast.stmt]:
        try:
            return ast.parse(source).body
        except SyntaxError as error:
            row = min(error.lineno or 1, self.rest.count("\n") + 1)
            raise self._error_at(error.msg, row, (error.offset or 1) - 1) from None
        except (ValueError, RecursionError, MemoryError):
            raise self.error("this line cannot be parsed") from None

    def _error_at(self, message: object, row: int, column: int) -> AssemblyError:
        place = f"{self.filename}:{self.number + row - 1}:{max(column, 0) + 1}"
        return AssemblyError(f"{place}: {message}")


def read_lines(text: str, filename: str) -> Iterator[Line]:
    """The lines that hold a label, an instruction or a directive, without their comments."""
    rows: list[str] = []
    depth = 0
    for number, row in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        rows.append(_TEXT_OR_COMMENT.sub(r"\1", row).rstrip())
        depth += sum(len(left) - len(right) for left, right in _TEXT_OR_BRACKET.findall(rows[-1]))
        if depth < 0:
            raise _line(filename, number, rows).error("a bracket is closed that was never opened")
        if depth == 0:
            if rows[0]:
                yield _line(filename, number, rows)
            rows = []
    if rows:
        raise _line(filename, number, rows).error("a bracket is never closed")


def _line(filename: str, last_number: int, rows: list[str]) -> Line:
    head = _HEAD.match("\n".join(rows))
    assert head is not None
    return Line(filename, last_number - len(rows) + 1, head)


def description(text: str) -> str:
    """What a program does: its first comment line."""
    comment = _COMMENT_LINE.search(text)
    return comment[1].strip() if comment else ""
