"""Parcels between ranks that do not keep in step. Those of one sender stay in order."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from .ranks import MESSAGE_BYTES, Ranks, wait

_LAST_PIECE, _PIECE, _ALARM = range(3)  # Tags.


class Mail:
    """Every rank must `close` it. `is_alarmed` says that another has given up."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._world, self._status = ranks.new_channel()
        self._sending: deque[Any] = deque()
        self._receiving: deque[tuple[Any, int, int, bytearray]] = deque()
        self._begun: dict[int, bytearray] = {}
        self.is_alarmed = False

    def send(self, rank: int, parcel: bytes) -> None:
        for start in range(0, len(parcel), MESSAGE_BYTES):
            end = start + MESSAGE_BYTES
            self._send(rank, parcel[start:end], _PIECE if end < len(parcel) else _LAST_PIECE)

    def raise_alarm(self) -> None:
        for rank in range(self._ranks.count):
            self._send(rank, b"", _ALARM)

    def has_news(self) -> bool:
        """Keep messages moving, and say whether one has arrived."""
        status = self._status
        while self._sending and self._sending[0].Test():
            self._sending.popleft()
        while message := self._world.Improbe(status=status):
            piece = bytearray(status.count)
            self._receiving.append((message.Irecv(piece), status.source, status.tag, piece))
        return bool(self._receiving) and self._receiving[0][0].Test()

    def arrivals(self) -> Iterator[bytearray]:
        while self.has_news():
            _, source, tag, piece = self._receiving.popleft()
            if source in self._begun:
                piece = self._begun.pop(source) + piece
            if tag == _LAST_PIECE:
                yield piece
            elif tag == _PIECE:
                self._begun[source] = piece
            else:
                self.is_alarmed = True

    def close(self) -> None:
        """Drop what still comes, until every rank's parcels have been taken."""

        def is_settled() -> bool:
            deque(self.arrivals(), maxlen=0)
            return not (self._sending or self._receiving)

        wait(is_settled)
        barrier = self._world.Ibarrier()
        wait(lambda: is_settled() and barrier.Test())
        wait(is_settled)
        self._world.Free()

    def _send(self, rank: int, piece: bytes, tag: int) -> None:
        # This kind of send is complete only when it has been taken, which `close` relies on.
        self._sending.append(self._world.Issend(piece, rank, tag))
