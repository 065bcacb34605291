"""Text that a program compiles, such as rules."""

from dataclasses import dataclass

from neuromachine.errors import InputError


@dataclass(frozen=True)
class Text:
    """`name` is the file's, and appears in errors."""

    content: str
    name: str = "text"

    def error(self, position: int, problem: str) -> InputError:
        """An error that gives the line and column of `content[position]`."""
        line = self.content.count("\n", 0, position) + 1
        column = position - self.content.rfind("\n", 0, position)
        return InputError(f"{self.name}:{line}:{column}: {problem}")
