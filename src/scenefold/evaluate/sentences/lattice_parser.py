"""Parse a sentence in every way that an LALR grammar allows.

A word can belong to several terminals: "drinks" is a verb and a noun. Such ambiguity is explored
by forking the parser. Forks and trees depend only on the terminals, so sentences share them.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.resources import files
from typing import Any, NamedTuple, TypeAlias

from lark import Lark, Token, Tree, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from scenefold.evaluate.sentences.errors import ReadingError, UnsupportedSyntaxError
from scenefold.evaluate.sentences.syntax import Alternatives, Node

MAX_WORDS = 60
_MAX_TERMINAL_WORDS = 6
_MAX_PATHS = 256
_CACHE_SIZE = 1 << 16


class Edge(NamedTuple):
    """One analysis of the words from `start` up to `end`, as an instance of `terminal`."""

    start: int
    end: int
    terminal: str
    value: Any


Reading: TypeAlias = Node | ReadingError
"""The structure of one parse, or the reason why it is outside the fragment."""


class _Path(NamedTuple):
    """A run of edges from the first word on, which the grammar accepts so far."""

    edge_indices: tuple[int, ...]
    terminals: tuple[str, ...]


class LatticeParser:
    """A parser for the grammar.lark of `package`, whose words are joined by `separator`.

    The grammar defines the terminals of function words, and declares those of content words.
    `builder` has a method `build_RULE` for each rule, which receives the rule's children.
    """

    def __init__(self, package: str, separator: str, builder: object) -> None:
        grammar = (files(package) / "grammar.lark").read_text("utf-8")
        self._lark = Lark(grammar, parser="lalr", lexer="basic")
        self._separator, self._builder = separator, builder
        self._patterns = {
            terminal.name: re.compile(terminal.pattern.to_regexp())
            for terminal in self._lark.terminals
        }
        self._any_pattern = re.compile("|".join(item.pattern for item in self._patterns.values()))
        self._match_terminals = lru_cache(_CACHE_SIZE)(self._match_terminals_uncached)
        self._get_parser = lru_cache(_CACHE_SIZE)(self._feed_terminals)
        self._get_tree = lru_cache(_CACHE_SIZE)(self._parse_terminals)

    def find_function_words(self, words: Sequence[str]) -> list[Edge]:
        """Return an edge for each run of `words` that matches a terminal, longer runs first."""
        if len(words) > MAX_WORDS:
            raise UnsupportedSyntaxError(f"sentences of over {MAX_WORDS} words")
        edges = []
        for start in range(len(words)):
            # A run can only match if some terminal matches a prefix of the remaining text.
            if self._any_pattern.match(self._separator.join(words[start:])):
                for end in range(min(start + _MAX_TERMINAL_WORDS, len(words)), start, -1):
                    text = self._separator.join(words[start:end])
                    edges += [Edge(start, end, name, text) for name in self._match_terminals(text)]
        return edges

    def parse_edges(self, words: Sequence[str], edges: Sequence[Edge]) -> list[Reading]:
        """Return the readings of each parse of `words`, in the order of their `edges`.

        Raises `ReadingError` if there is no parse.
        """
        paths_by_end: list[list[_Path]] = [[_Path((), ())], *([] for _ in words)]
        for edge_index, edge in sorted(enumerate(edges), key=lambda item: item[1].start):
            for edge_indices, terminals in paths_by_end[edge.start]:
                if self._get_parser(terminals := (*terminals, edge.terminal)):
                    paths_by_end[edge.end].append(_Path((*edge_indices, edge_index), terminals))
            if len(paths_by_end[edge.end]) > _MAX_PATHS:
                raise UnsupportedSyntaxError("a sentence with this many readings")
        readings = [
            reading
            for edge_indices, terminals in sorted(paths_by_end[-1])
            if (tree := self._get_tree(terminals))
            for reading in _build_readings(
                tree, [edges[index] for index in edge_indices], self._builder
            )
        ]
        if readings:
            return readings
        parsed_word_count = max(end for end, paths in enumerate(paths_by_end) if paths)
        remainder = self._separator.join(words[parsed_word_count:])
        if not any(map(str.isalnum, remainder)):
            raise UnsupportedSyntaxError("a sentence that ends in this way")
        raise UnsupportedSyntaxError(f'this sentence from "{remainder}" on')

    def _match_terminals_uncached(self, text: str) -> list[str]:
        if not self._any_pattern.fullmatch(text):
            return []
        return [name for name, pattern in self._patterns.items() if pattern.fullmatch(text)]

    def _feed_terminals(self, terminals: tuple[str, ...]) -> InteractiveParser | None:
        """Return a parser that has consumed `terminals`, or None if no sentence starts so."""
        if not terminals:
            return self._lark.parse_interactive("")
        parser = self._get_parser(terminals[:-1])
        if parser and terminals[-1] in parser.choices():  # type: ignore[no-untyped-call]
            # An LALR state also lists some terminals that are valid only in other contexts.
            with suppress(UnexpectedToken):
                fork: InteractiveParser = parser.copy(deepcopy_values=False)  # type: ignore[no-untyped-call]
                fork.feed_token(Token(terminals[-1], ""))
                return fork
        return None

    def _parse_terminals(self, terminals: tuple[str, ...]) -> Tree[Token] | None:
        """Return the tree of `terminals`, whose tokens' values are indices, or None."""
        # Forks share and overwrite their subtrees, so this parses from the start.
        parser = self._lark.parse_interactive("")
        for index, terminal in enumerate(terminals):
            parser.feed_token(Token(terminal, index))
        with suppress(UnexpectedToken):
            tree: Tree[Token] = parser.feed_eof()  # type: ignore[no-untyped-call]
            return tree
        return None


def _build_readings(tree: Tree[Token], edges: Sequence[Edge], builder: object) -> Sequence[Reading]:
    """Call the method of `builder` for each rule in `tree`, with edges in place of tokens."""

    def build_value(node: Tree[Token] | Token | None) -> Any:
        if isinstance(node, Tree):
            return getattr(builder, f"build_{node.data}")(*map(build_value, node.children))
        return None if node is None else edges[node.value]

    try:
        sentence: Node = build_value(tree)
    except ReadingError as error:
        return [error]
    return sentence.operands if isinstance(sentence, Alternatives) else [sentence]
