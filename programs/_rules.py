"""Logical rules, and the threshold neurons that they compile to."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import neuromachine as nm

DEEPEST = 100

_TOKEN = re.compile(r"#.*|[^\S\n]+|([-=]>|&&|\|\||\w+|.|\n)")
_SPELLINGS = {
    "->": ("=>", "→"),
    "&": ("&&", "and", "\N{LOGICAL AND}"),
    "|": ("||", "or", "\N{LOGICAL OR}"),
    "!": ("~", "not", "¬"),
}
_SYMBOLS = {other: symbol for symbol, others in _SPELLINGS.items() for other in others}


class Term(NamedTuple):
    """A name or a bracket, perhaps negated."""

    source: "str | Bracket"
    sign: int = 1


@dataclass(frozen=True, eq=False)
class Bracket:
    operator: str
    terms: list[Term]
    height: int


class Rule(NamedTuple):
    condition: Term
    conclusion: str
    position: int


@dataclass(frozen=True)
class Neuron:
    """It fires if its `links`, each a source and a weight of ±1, add up to over `threshold`."""

    operator: str
    links: frozenset[tuple[str, int]]

    @property
    def threshold(self) -> float:
        needed = len(self.links) if self.operator == "&" else 1
        return needed - sum(sign < 0 for _, sign in self.links) - 0.5

    def __str__(self) -> str:
        links = sorted(self.links, key=lambda link: (natural_order(link[0]), link[1]))
        return f" {self.operator} ".join("!" * (sign < 0) + source for source, sign in links)


class Network:
    """Hidden neurons are named `#1`, `#2` and so on. Each level needs only facts and lower ones."""

    def __init__(self, text: nm.Text) -> None:
        rules = _Parser(text).rules()
        conditions: dict[str, list[Term]] = {}
        for rule in rules:
            conditions.setdefault(rule.conclusion, []).append(rule.condition)
        self._hidden: dict[Neuron, str] = {}
        conclusions = {name: self._trace(_joined("|", each)) for name, each in conditions.items()}
        self.neurons = {name: neuron for neuron, name in self._hidden.items()} | conclusions
        self.conclusions = list(conclusions)
        sources = {source for neuron in self.neurons.values() for source, _ in neuron.links}
        self.facts = sorted(sources - self.neurons.keys(), key=natural_order)
        try:
            self.levels = self._levels()
        except CycleError as error:
            circle = [name for name in error.args[1][1:] if name in conclusions]
            position = next(rule.position for rule in rules if rule.conclusion == circle[0])
            path = " -> ".join([*circle, circle[0]])
            raise text.error(position, f"{circle[0]} depends on itself: {path}") from None

    def _trace(self, condition: Term) -> Neuron:
        """Give each inner bracket a neuron, innermost first, or reuse one that is the same."""
        top = condition.source
        if isinstance(top, str) or condition.sign < 0:
            top = Bracket("&", [condition], _height(condition) + 1)
        names: dict[str | Bracket, str] = {}

        def neuron(bracket: Bracket) -> Neuron:
            links = ((names.get(source) or str(source), sign) for source, sign in bracket.terms)
            return Neuron(bracket.operator, frozenset(links))

        for bracket in sorted(_inside(top), key=lambda each: each.height):
            names[bracket] = self._hidden.setdefault(neuron(bracket), f"#{len(self._hidden) + 1}")
        return neuron(top)

    def _levels(self) -> list[list[str]]:
        sources = {name: sorted(dict(neuron.links)) for name, neuron in self.neurons.items()}
        sorter, levels = TopologicalSorter(sources), []
        sorter.prepare()
        while ready := sorter.get_ready():
            levels.append(list(ready))
            sorter.done(*ready)
        return levels[1:]


def natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """Alphabetical, but with X2 before X10."""
    parts = re.split(r"0*([0-9]+)", name.casefold())
    return [(len(part) * (place % 2), part) for place, part in enumerate(parts)], name


def _inside(bracket: Bracket) -> list[Bracket]:
    """All the brackets within one, from left to right."""
    inner = [term.source for term in bracket.terms if isinstance(term.source, Bracket)]
    return [found for each in inner for found in (*_inside(each), each)]


def _height(term: Term) -> int:
    return term.source.height if isinstance(term.source, Bracket) else 0


def _joined(operator: str, terms: list[Term]) -> Term:
    if len(terms) == 1:
        return terms[0]
    return Term(Bracket(operator, terms, max(map(_height, terms)) + 1))


class _Parser:
    """`!` binds most tightly, then `&`, then `|`. A rule's condition may span lines."""

    def __init__(self, text: nm.Text) -> None:
        self.text = text
        self.tokens = (match for match in _TOKEN.finditer(text.content) if match[1])
        self.word, self.position, self.end, self.depth = "", 0, 0, 0
        self.advance()

    def rules(self) -> list[Rule]:
        rules = [self.rule()]
        while self.word:
            rules.append(self.rule())
        return rules

    def rule(self) -> Rule:
        condition = self.either()
        if not self.accept("->"):
            raise self.expected("'&', '|' or '->'")
        position = self.position
        conclusion = self.name("the name of a conclusion")
        if self.word and not self.starts_line:
            raise self.expected("the end of the line, as a rule has one conclusion")
        return Rule(condition, conclusion, position)

    def either(self) -> Term:
        return self.series("|", lambda: self.series("&", self.operand))

    def series(self, operator: str, part: Callable[[], Term]) -> Term:
        terms = [part()]
        while self.accept(operator):
            terms.append(part())
        return _joined(operator, terms)

    def operand(self) -> Term:
        sign = 1
        while self.accept("!"):
            sign = -sign
        opening = self.position
        if not self.accept("("):
            return Term(self.name("a name, '!' or '('"), sign)
        self.depth += 1
        if self.depth > DEEPEST:
            raise self.text.error(opening, f"brackets may be nested {DEEPEST} deep at most")
        inner = self.either()
        if self.symbol in ("->", ""):
            raise self.text.error(opening, "this bracket is not closed")
        if not self.accept(")"):
            raise self.expected("'&', '|' or ')'")
        self.depth -= 1
        return Term(inner.source, inner.sign * sign)

    def name(self, wanted: str) -> str:
        """A name starts with a letter, so that 0 and 1 are never mistaken for constants."""
        word = self.word
        if not self.symbol.isidentifier():
            raise self.expected(wanted)
        self.advance()
        return word

    @property
    def symbol(self) -> str:
        return _SYMBOLS.get(self.word.lower(), self.word)

    def accept(self, symbol: str) -> bool:
        if found := self.symbol == symbol:
            self.advance()
        return found

    def advance(self) -> None:
        self.word, self.position, self.starts_line = "", self.end, False
        for match in self.tokens:
            if match[1] != "\n":
                self.word, (self.position, self.end) = match[1], match.span()
                return
            self.starts_line = True

    def expected(self, wanted: str) -> nm.InputError:
        found = repr(self.word[:40]) if self.word else "the end of the rules"
        return self.text.error(self.position, f"expected {wanted}, but found {found}")
