"""Parse a formula into a syntax tree, reporting errors with their position in the text."""

import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from rich.cells import cell_len

from scenefold.core.errors import UsageError
from scenefold.core.text import normalize_text
from scenefold.logic.limits import MAX_ATOMS, MAX_CHARACTERS, MAX_DEPTH
from scenefold.logic.syntax import (
    And,
    Atom,
    Boundary,
    Constant,
    CountingQuantifier,
    Formula,
    Iff,
    Not,
    Or,
    Relation,
    Sort,
    Term,
    Variable,
)

KEYWORDS = {"exists", "all", "atleast", "atmost", "exactly"}
# Not `\w`, which stops at the vowel marks of Thai or Hindi. The gap excludes logic symbols.
BARE_WORD_PATTERN = r"[0-9A-Za-z_\u00c0-\u1fff\u2c00-\U0010ffff]+"

# Lark resolves shift/reduce conflicts by shifting, so a quantifier with a dot has maximal scope.
_GRAMMAR = rf"""
?formula: implication | implication _IFF formula -> iff
?implication: disjunction | disjunction _IMPLIES implication -> implies
?disjunction: conjunction (_OR conjunction)*
?conjunction: unary (_AND unary)*
?unary: _NOT unary                               -> negation
      | quantifier WORD (","? WORD)* "." formula -> quantified
      | quantifier WORD unary                    -> quantified
      | SIDE atom                                -> boundary
      | atom
      | WORD (EQUALS | DIFFERS | BEFORE) WORD    -> relation
      | "(" formula ")"
atom: (WORD | QUOTED) "(" WORD ("," WORD)* ")"
!quantifier: "exists" | "∃" | "all" | "∀" | ("atleast" | "atmost" | "exactly") NUMBER

_NOT: /-(?!>)|[¬−]/
_AND: "&" | "∧"
_OR: "|" | "∨"
_IMPLIES: "->" | "→"
_IFF: "<->" | "↔"
EQUALS: "="
DIFFERS: "!=" | "≠"
BEFORE: /<(?!->)/
NUMBER: /[0-9]{{1,9}}(?![0-9])/
// A keyword only before an atom, so that `begins(s,x)` is a predicate like any other.
SIDE.2: /(begins|ends)(?=\s*["“]|\s+{BARE_WORD_PATTERN}\s*\()/
WORD: /{BARE_WORD_PATTERN}/
QUOTED: /"([^"\\]|\\["\\\/bfnrt]|\\u[0-9a-fA-F]{{4}})*"/ | /“[^”]*”/
%ignore /\s+/
"""

# A syntax error describes the first of these terminals that the parser would have accepted.
_EXPECTED_BY_TERMINAL = {
    "_NOT": "a formula",
    "NUMBER": "a number of up to nine digits",
    "EQUALS": "`(`, `=`, `!=` or `<`. Put a name with spaces or symbols in double quotes",
    "DOT": "`.` after the variables",
    "WORD": "a variable or a constant",
    "COMMA": "`,` or `)`",
    "LPAR": "`(`",
    "RPAR": "`&`, `|`, `->`, `<->` or `)`",
}
_DEFAULT_EXPECTED = "`&`, `|`, `->`, `<->` or the end"
_SORT_DESCRIPTIONS = {"scene": "a scene", "entity": "a person or object"}


class FormulaError(UsageError):
    """An error in a formula. Its message shows an excerpt of `text` with a caret at `position`."""

    def __init__(self, message: str, text: str, position: int) -> None:
        printable_text = re.sub(r"[\s\x00-\x1f\ud800-\udfff]", " ", text)
        before, after = printable_text[:position][-60:], printable_text[position:][:40]
        super().__init__(f"{message}\n  {before}{after}\n  {' ' * cell_len(before)}^")


@dataclass(frozen=True)
class ParsedFormula:
    """A formula's normalized text, with its syntax tree, free variables and atoms."""

    text: str
    formula: Formula
    free_variables: list[Variable]
    atoms: list[Atom]


def parse_formula(text: str) -> ParsedFormula:
    """Parse `text` and infer the sort of each variable.

    Raises `FormulaError` for a syntax or sort error, and `UsageError` if a size limit is exceeded.
    """
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"The formula exceeds {MAX_CHARACTERS:,} characters. Split it.")
    text = normalize_text(text)
    try:
        tree = _get_parser().parse(text)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        accepted_terminals = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
        expected = next(
            (
                description
                for terminal, description in _EXPECTED_BY_TERMINAL.items()
                if terminal in accepted_terminals
            ),
            _DEFAULT_EXPECTED,
        )
        is_at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        position = len(text) if is_at_end else error.pos_in_stream or 0
        raise FormulaError(f"Syntax error: expected {expected}.", text, position) from None
    builder = _AstBuilder(text)
    formula = builder.build_formula(tree, {}, 0)
    builder.infer_sorts()
    return ParsedFormula(text, formula, list(builder.free_variables.values()), builder.atoms)


def quote_word(word: str) -> str:
    """Return the predicate or object name `word` in formula syntax, quoted if necessary."""
    is_bare = re.fullmatch(BARE_WORD_PATTERN, word) and word not in KEYWORDS
    return word if is_bare else json.dumps(word, ensure_ascii=False)


@cache
def _get_parser() -> Lark:
    return Lark(_GRAMMAR, start="formula", parser="lalr")


class _AstBuilder:
    """A converter from Lark parse trees to formulas, which resolves variables and infers sorts."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.free_variables: dict[str, Variable] = {}
        self.atoms: list[Atom] = []
        self.relations: list[tuple[Relation, Token]] = []
        self.typed_variables: set[Variable] = set()

    def build_formula(self, tree: Tree[Token], scope: dict[str, Variable], depth: int) -> Formula:
        """Convert `tree` at nesting level `depth`, resolving variable names in `scope`."""
        children: list[Any] = tree.children
        depth += len(children) - 2 if tree.data == "quantified" else 1
        if depth > MAX_DEPTH:
            raise UsageError(f"The formula exceeds {MAX_DEPTH} levels of nesting. Flatten it.")
        if len(self.atoms) + len(self.relations) >= MAX_ATOMS:
            raise UsageError(f"The formula exceeds {MAX_ATOMS} atoms. Split it.")
        match tree.data:
            case "atom":
                return self._build_atom(children[0], children[1:], scope)
            case "boundary":
                name, *arguments = children[1].children
                return Boundary(children[0].value, self._build_atom(name, arguments, scope))
            case "relation":
                return self._build_relation(children[0], children[1], children[2], scope)
            case "quantified":
                variables = [self._create_variable(name) for name in children[1:-1]]
                body = self.build_formula(
                    children[-1], scope | {variable.name: variable for variable in variables}, depth
                )
                return self._build_quantifier(children[0].children, variables, body)
        operands = tuple(self.build_formula(child, scope, depth) for child in children)
        match tree.data:
            case "negation":
                return Not(*operands)
            case "implies":
                return Or((Not(operands[0]), operands[1]))
            case "iff":
                return Iff(*operands)
        return And(operands) if tree.data == "conjunction" else Or(operands)

    def infer_sorts(self) -> None:
        """Propagate sorts between the operands of each relation until a fixed point is reached."""
        previous_count = None
        while previous_count != len(self.typed_variables):
            previous_count = len(self.typed_variables)
            for relation, operator in self.relations:
                operands = (relation.left, relation.right)
                for source, target in (operands, operands[::-1]):
                    if isinstance(source, Constant) or source in self.typed_variables:
                        self._require_sort(target, source.sort, operator)

    def _build_quantifier(
        self, tokens: list[Token], variables: list[Variable], body: Formula
    ) -> Formula:
        """Quantify `body` over `variables`. `tokens` are the keyword and its optional count."""
        if len(tokens) == 2:
            if len(variables) > 1:
                message = (
                    f"`{tokens[0]}` counts one variable. Give the others their own quantifier."
                )
                raise FormulaError(message, self.text, variables[1].position)
            count = int(tokens[1])
            min_count = 0 if tokens[0] == "atmost" else count
            return CountingQuantifier(
                variables[0], body, min_count, None if tokens[0] == "atleast" else count
            )
        is_universal = tokens[0] in ("all", "∀")
        body = Not(body) if is_universal else body
        for variable in reversed(variables):
            body = CountingQuantifier(variable, body)
        return Not(body) if is_universal else body

    def _build_atom(self, name: Token, arguments: list[Token], scope: dict[str, Variable]) -> Atom:
        if len(arguments) not in (2, 3):
            raise self._create_error(
                f"Expected {name}(scene, subject) or {name}(scene, subject, object).", name
            )
        word = json.loads(name, strict=False) if name[0] == '"' else name.strip("“”")
        terms = tuple(self._resolve_term(token, scope) for token in arguments)
        for index, (term, token) in enumerate(zip(terms, arguments, strict=True)):
            self._require_sort(term, "entity" if index else "scene", token)
        # A JSON escape can produce a lone surrogate, which DuckDB and Arrow reject.
        word = normalize_text(word).encode(errors="replace").decode()
        self.atoms.append(Atom(word, terms, name.start_pos or 0))
        return self.atoms[-1]

    def _build_relation(
        self, left: Token, operator: Token, right: Token, scope: dict[str, Variable]
    ) -> Formula:
        operands = self._resolve_term(left, scope), self._resolve_term(right, scope)
        if operator.type == "BEFORE":
            self._require_sort(operands[0], "scene", left)
            self._require_sort(operands[1], "scene", right)
        relation = Relation("<" if operator.type == "BEFORE" else "=", *operands)
        self.relations.append((relation, operator))
        return Not(relation) if operator.type == "DIFFERS" else relation

    def _resolve_term(self, name: Token, scope: dict[str, Variable]) -> Term:
        """Resolve `name` to a constant, a variable in `scope`, or a free variable."""
        if re.fullmatch("[sd][1-9][0-9]{0,8}", name):
            return Constant("scene" if name[0] == "s" else "entity", int(name[1:]))
        return scope.get(name) or self.free_variables.setdefault(
            str(name), self._create_variable(name)
        )

    def _create_variable(self, name: Token) -> Variable:
        if re.fullmatch("[sdSD]?[0-9]+", name):
            message = f"`{name}` cannot be a variable: scenes are s1, s2, … and people d1, d2, …"
            raise self._create_error(f"{message} Name a variable like t, t1 or x.", name)
        return Variable(str(name), name.start_pos or 0)

    def _require_sort(self, term: Term, sort: Sort, token: Token) -> None:
        """Assign `sort` to an untyped `term`. Raises `FormulaError` at `token` on a conflict."""
        if isinstance(term, Variable) and term not in self.typed_variables:
            term.sort = sort
            self.typed_variables.add(term)
        if term.sort != sort:
            raise self._create_error(
                f"Expected {_SORT_DESCRIPTIONS[sort]}, but found {_SORT_DESCRIPTIONS[term.sort]}.",
                token,
            )

    def _create_error(self, message: str, token: Token) -> FormulaError:
        return FormulaError(message, self.text, token.start_pos or 0)
