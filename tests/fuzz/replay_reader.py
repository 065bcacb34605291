"""Mutated lists of messages. What is accepted must survive being written and read again."""

from contextlib import contextmanager

from neuromachine.files.messages import read_messages, write_deliveries

from .campaign import rewritable
from .mutation import mutated_bytes, mutated_text, tokens

NODES = 16
FILES = (
    "0,0,1,96\n5,2,3,0\n",
    "time_ns,source,target,bytes\n0.001,0,15,256\n1e3,7,7,64.0\n",
    "\ufeffsep=;\r\nBytes;Time (ns);Target;Source;;\r\n;;;;;\r\n64;1,5;2;3;;\r\n",
    '# a run\ntime_ns\tsource\ttarget\tbytes\tnote\n2\t1\t0\t8\t"=a\n""b"""\n',
    "  1.25  3 4   100\n\n2 0 1 5",
    ",time_ns,source,target,bytes,delivered_ps\n0,9,1,2,3,4\n",
)
VOCABULARY = sorted({token for text in FILES for token in tokens(text)} | {"NA", "#N/A", "1,234"})


@contextmanager
def fuzzer(folder):
    def attempt(random):
        text = random.choice(FILES)
        if random.random() < 0.15:
            data = mutated_bytes(random, text.encode())
        else:
            data = mutated_text(random, text, VOCABULARY).encode()
        messages = read_messages(rewrite(data), NODES)
        rows = _rows(messages)
        assert all(min(row) >= 0 and max(row[1:3]) < NODES for row in rows)
        if random.random() < 0.05:
            write_deliveries(folder / "again.csv", messages, messages.time_ps)
            assert _reread(folder / "again.csv") == rows

    with rewritable(folder / "messages.csv") as rewrite:
        yield attempt


def _rows(messages):
    columns = (messages.time_ps, messages.source, messages.target, messages.size_bytes)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _reread(path):
    try:
        return _rows(read_messages(path, NODES))
    except ValueError as error:
        raise AssertionError(f"the deliveries cannot be replayed: {error}") from None
