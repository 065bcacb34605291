"""Letters between ranks that do not keep in step. Those of one sender stay in order."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from neuromachine.ext.engine import Letter

from .ranks import MpiRanks, Ranks, wait


class Mail:
    """`blank` makes a letter of a size, to receive into. Every rank must `close` its mail."""

    def __init__(self, ranks: Ranks, blank: Callable[[int], Letter]) -> None:
        assert isinstance(ranks, MpiRanks)
        self._ranks = ranks
        self._blank: Callable[[int], Any] = blank
        self._channel, self._status = ranks.new_channel()
        self._sending: deque[Any] = deque()
        self._receiving: deque[tuple[Any, Letter | None]] = deque()
        self.is_alarmed = False  # A rank has given up.

    def send(self, rank: int, letter: Letter | None) -> None:
        # This kind of send is complete only when it has been taken, which `close` relies on.
        self._sending.append(self._channel.Issend(letter or b"", rank))

    def raise_alarm(self) -> None:
        for rank in range(self._ranks.count):
            self.send(rank, None)

    def has_news(self) -> bool:
        """Keep letters moving, and say whether one has arrived."""
        while self._sending and self._sending[0].Test():
            self._sending.popleft()
        while self._channel.Iprobe(status=self._status):
            size, source = self._status.count, self._status.source
            letter = self._blank(size) if size else None
            self._receiving.append((self._channel.Irecv(letter or bytearray(), source), letter))
        return bool(self._receiving) and self._receiving[0][0].Test()

    def arrivals(self) -> Iterator[Letter]:
        while self.has_news():
            if letter := self._receiving.popleft()[1]:
                yield letter
            else:
                self.is_alarmed = True

    def close(self) -> None:
        """Drop what still comes, until every rank's letters have been taken."""

        def is_settled() -> bool:
            deque(self.arrivals(), maxlen=0)
            return not (self._sending or self._receiving)

        self._blank = bytearray  # The pool may have run out.
        wait(is_settled)
        barrier = self._channel.Ibarrier()
        wait(lambda: is_settled() and barrier.Test())
        self._channel.Free()
