"""Small random changes to bytes, words, text and JSON."""

import re

EDGES = sorted(
    {sign * 2**bits + step for bits in (0, 1, 3, 7, 8, 15, 24, 31, 32, 40, 48, 61, 62, 63)
     for sign in (1, -1) for step in (-1, 0, 1)}
)  # fmt: skip
WORD_EDGES = [edge for edge in EDGES if -(2**63) <= edge < 2**63]
ODD_NUMBERS = (*map(str, EDGES), "1e400", "1e-400", "-0.0", ".5", "nan", "inf", "1_0", "9" * 5000)
ODD_CHARACTERS = "\0\t\n\r\x0c\x1b \"'#(),-.:;=[\\]{|}\xa0²é٣\u2028\u2212\ufeff😀"
_TOKEN = re.compile(r"\w+|\W")


def tokens(text):
    return _TOKEN.findall(text)


def times(random):
    """How often to mutate. Once is likeliest, since such inputs get furthest."""
    return range(random.choice((1, 1, 1, 2, 2, 3, 6)))


def spliced(random, items, replacement):
    """Replace, insert, drop or repeat some items of a list or of bytes."""
    at, way = random.randrange(len(items) + 1), random.random()
    if way < 0.6:
        return items[:at] + replacement + items[at + len(replacement) :]
    if way < 0.8:
        return items[:at] + replacement + items[at:]
    end = at + random.randint(1, 4)
    if way < 0.9:
        return items[:at] + items[end:]
    if way < 0.99:
        return items[:at] + items[at:end] * random.choice((2, 2, 2, 3, 9, 300)) + items[end:]
    return items[:at]


def mutated_bytes(random, data):
    for _ in times(random):
        edge = random.choice(WORD_EDGES).to_bytes(8, "little", signed=True)
        new = random.choice((random.randbytes(1), edge[: random.choice((1, 2, 4, 8))]))
        data = spliced(random, data, new)
    return data


def mutated_text(random, text, vocabulary):
    items = tokens(text)
    for _ in times(random):
        way, new = random.random(), random.choice(vocabulary)
        # The first two ways keep the syntax, and so test the meaning.
        if way < 0.4 and (places := [at for at, item in enumerate(items) if item.isdigit()]):
            small = str(random.randrange(9))
            items[random.choice(places)] = random.choice((small, random.choice(ODD_NUMBERS)))
        elif way < 0.7 and (places := [at for at, item in enumerate(items) if item.isalnum()]):
            items[random.choice(places)] = new
        else:
            items = spliced(random, items, [random.choice((new, random.choice(ODD_CHARACTERS)))])
    return "".join(items)


def mutated_json(random, value, texts):
    """A copy with one change, which mostly keeps the type of what it replaces."""
    if value and isinstance(value, dict) and random.random() < 0.97:
        key = random.choice(list(value))
        return value | {key: mutated_json(random, value[key], texts)}
    if value and isinstance(value, list):
        at = random.randrange(len(value))
        changed = [mutated_json(random, value[at], texts)]
        if random.random() < 0.2:
            return spliced(random, value, changed)
        return value[:at] + changed + value[at + 1 :]
    by_type = {int: EDGES, str: texts, bool: (False, True), float: (0.0, -1.0, 1e-320, 1e308)}
    anything = (None, [], {}, [0], 0.5, 1, True, *texts)
    return random.choice(by_type.get(type(value), anything) if random.random() < 0.9 else anything)
