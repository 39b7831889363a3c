"""Generate random formulas as nested tuples, and format them for scenefold, NLTK and TPTP."""

import json
from itertools import count

from nltk.sem import Assignment, Expression, Model, Valuation

from campaigns import HEADER, Campaign

ACTIONS = ["run", "持つ", "try to hold", "cup", "all"]
OBJECT_NAMES = ["cup", "枕", "x1", "person"]
VARIABLE_SORTS = {
    "s": "scene",
    "t": "scene",
    "u": "scene",
    "x": "entity",
    "y": "entity",
    "z": "entity",
}
CONSTANTS = {"scene": ["s1", "s2", "s5"], "entity": ["d1", "d2", "d3"]}


def create_random_campaign(root, rng, video_count):
    """Build a campaign of `video_count` small random videos and an empty one in `root`.

    `cup` is both a predicate and an object, and some terms collide with keywords or entity ids.
    """
    durations = {f"V{number}": rng.choice([3, 5]) for number in range(video_count)}
    rows = []
    for video_id in durations:
        people = ["d1", "d2", "d3"][: rng.randint(1, 3)]
        objects = ["", "", *people, *rng.sample(OBJECT_NAMES, 2)]
        for _ in range(rng.randint(1, 9)):
            span = sorted(rng.choices([0, 0, 1, 2, 3, 3], k=2))
            rows.append([video_id, *span, *map(rng.choice, (people, ACTIONS, objects))])
    rows.append(["empty", "", "", "", "nothing happens", ""])
    campaign = Campaign.create(root, durations | {"empty": 3})
    campaign.submit("ann/all.csv", *rows, header=("video_id", *HEADER))
    assert campaign.run("build").exit_code == 0
    return campaign


def generate_random_formula(rng, scope, atom_count, max_quantifier_depth=3):
    """Return a random formula with `atom_count` atoms and free variables from `scope`.

    Quantifiers may shadow the variables in `scope`.
    """

    def choose_term(sort):
        variables = [name for name in scope if VARIABLE_SORTS[name] == sort]
        return rng.choice(variables if variables and rng.random() < 0.9 else CONSTANTS[sort])

    if max_quantifier_depth and rng.random() < (0.9 if len(scope) < 2 else 0.4):
        unused_names = [name for name in VARIABLE_SORTS if name not in scope]
        name = rng.choice(
            unused_names if unused_names and rng.random() < 0.9 else list(VARIABLE_SORTS)
        )
        kind = rng.choice(["exists", "all"] * 3 + ["atleast", "atmost", "exactly"])
        body = generate_random_formula(rng, [*scope, name], atom_count, max_quantifier_depth - 1)
        quantifier_count = None if kind in ("exists", "all") else rng.choice([0, 1, 1, 2, 2])
        return ("quantifier", kind, quantifier_count, name, body)
    if rng.random() < 0.25:
        return ("-", generate_random_formula(rng, scope, atom_count, max_quantifier_depth))
    if atom_count > 1:
        left_size = rng.randint(1, atom_count - 1)
        operands = [
            generate_random_formula(rng, scope, operand_size, max_quantifier_depth)
            for operand_size in (left_size, atom_count - left_size)
        ]
        return (rng.choice(["&", "&", "&", "|", "|", "->", "<->"]), *operands)
    sort = rng.choice(["scene", "entity"])
    atom_kind = rng.choice(["atom", "atom", "atom", "begins", "ends"])
    return rng.choice(
        [
            (
                atom_kind,
                rng.choice(ACTIONS + OBJECT_NAMES),
                choose_term("scene"),
                choose_term("entity"),
            )
        ]
        * 4
        + [
            (
                atom_kind,
                rng.choice(ACTIONS),
                choose_term("scene"),
                choose_term("entity"),
                choose_term("entity"),
            )
        ]
        * 2
        + [("<", choose_term("scene"), choose_term("scene"))] * 2
        + [(rng.choice(["=", "!="]), choose_term(sort), choose_term(sort))]
    )


def format_formula(formula):
    """Return the nested tuple `formula` in scenefold's syntax."""
    match formula:
        case "atom", word, *terms:
            return f"{json.dumps(word, ensure_ascii=False)}({','.join(terms)})"
        case "begins" | "ends" as side, *atom:
            return f"{side} {format_formula(('atom', *atom))}"
        case "=" | "!=" | "<" as operator, left, right:
            return f"{left} {operator} {right}"
        case "-", body:
            return f"-{format_formula(body)}"
        case "quantifier", kind, quantifier_count, name, body:
            quantifier = kind if quantifier_count is None else f"{kind} {quantifier_count}"
            return f"({quantifier} {name}. {format_sort_constraint(name)}{format_formula(body)})"
    return f"({format_formula(formula[1])} {formula[0]} {format_formula(formula[2])})"


def format_sort_constraint(name):
    """Return a tautological conjunct that makes `name` a scene variable, if it should be one."""
    return f"-{name} < {name} & " if VARIABLE_SORTS[name] == "scene" else ""


class NltkReference:
    """A reference evaluator that uses NLTK on the exported valuation of one video."""

    NOT, IMPLIES, IFF, FALSE = "-", "->", "<->", "-(s1 = s1)"

    def __init__(self, export_directory, video_id):
        index = json.loads((export_directory / "names.json").read_text("utf-8"))
        self.symbols, self.file = index["symbols"], export_directory / index["files"][video_id]
        self.valuation = Valuation.fromstring(self.file.read_text("utf-8"))
        self.model = Model(self.valuation.domain, self.valuation)
        self.model.MAX_SATISFY_OPERATIONS = float("inf")
        self.variable_counter = count()

    def get_domain(self, name):
        """Return the values that the variable `name` ranges over."""
        return [row[0] for row in self.valuation[VARIABLE_SORTS[name]] if len(row) == 1]

    def evaluate_formula(self, formula, assignments=({},)):
        """Return the verdict of `formula` for each of `assignments` of its free variables."""
        expression = Expression.fromstring(
            self.format_formula(formula, {name: name for name in VARIABLE_SORTS})
        )
        nltk_assignments = (
            Assignment(self.model.domain, list(assignment.items())) for assignment in assignments
        )
        return [self.model.satisfy(expression, assignment) for assignment in nltk_assignments]

    def format_formula(self, formula, renamed_variables):
        """Return `formula` in this class's syntax, mapping variables by `renamed_variables`."""
        match formula:
            case "atom", word, *terms:
                return self._format_atom(
                    self.get_symbol(word, len(terms)) + "({})", ",", terms, renamed_variables
                )
            case "begins" | "ends" as side, word, *terms:
                template = self.format_boundary(side, self.get_symbol(word, len(terms)))
                return self._format_atom(template, ",", terms, renamed_variables)
            case "<", *terms:
                return self._format_atom("before({})", ",", terms, renamed_variables)
            case "=", *terms:
                return self._format_atom("({})", " = ", terms, renamed_variables)
            case "!=", *terms:
                return self.format_formula(("-", ("=", *terms)), renamed_variables)
            case "-", body:
                return f"{self.NOT}({self.format_formula(body, renamed_variables)})"
            case "quantifier", "all", _, name, body:
                return self.NOT + self._format_at_least(1, name, ("-", body), renamed_variables)
            case "quantifier", "exists" | "atleast", quantifier_count, name, body:
                return self._format_at_least(
                    1 if quantifier_count is None else quantifier_count,
                    name,
                    body,
                    renamed_variables,
                )
            case "quantifier", kind, quantifier_count, name, body:
                lower_bound = self._format_at_least(
                    quantifier_count if kind == "exactly" else 0, name, body, renamed_variables
                )
                exceeds_max = self._format_at_least(
                    quantifier_count + 1, name, body, renamed_variables
                )
                return f"({lower_bound} & {self.NOT}{exceeds_max})"
        operator = {"->": self.IMPLIES, "<->": self.IFF}.get(formula[0], formula[0])
        left, right = (self.format_formula(operand, renamed_variables) for operand in formula[1:])
        return f"({left} {operator} {right})"

    def get_symbol(self, word, arity):
        return self.symbols[word]

    def format_boundary(self, side, symbol):
        neighbour_scene = self.create_variable()
        scene_pair = f"{neighbour_scene},{{s}}" if side == "begins" else f"{{s}},{neighbour_scene}"
        neighbour = self.format_exists(
            neighbour_scene, f"nextScene({scene_pair}) & {symbol}({neighbour_scene},{{entities}})"
        )
        return f"({symbol}({{s}},{{entities}}) & -{neighbour})"

    def create_variable(self):
        return f"v{next(self.variable_counter)}"

    def format_exists(self, variable, body):
        return f"(exists {variable}.({body}))"

    def _format_atom(self, template, separator, terms, renamed_variables):
        if not all(term in renamed_variables or term in self.valuation for term in terms):
            return self.FALSE
        scene, *entities = values = [renamed_variables.get(term, term) for term in terms]
        return template.format(separator.join(values), s=scene, entities=",".join(entities))

    def _format_at_least(self, min_count, name, body, renamed_variables, previous_variables=()):
        if min_count == 0:
            return "(s1 = s1)"
        variable = self.create_variable()
        conjuncts = [
            f"{VARIABLE_SORTS[name]}({variable})",
            *(f"({variable} != {previous})" for previous in previous_variables),
        ]
        conjuncts.append(self.format_formula(body, renamed_variables | {name: variable}))
        conjuncts.append(
            self._format_at_least(
                min_count - 1, name, body, renamed_variables, (*previous_variables, variable)
            )
        )
        return self.format_exists(variable, " & ".join(conjuncts))


class TptpReference(NltkReference):
    """A formatter of TPTP problems. The NLTK valuation only determines which constants exist."""

    NOT, IMPLIES, IFF, FALSE = "~", "=>", "<=>", "$false"

    def __init__(self, nltk_directory, export_directory, video_id):
        super().__init__(nltk_directory, video_id)
        index = json.loads((export_directory / "names.json").read_text("utf-8"))
        self.symbols, self.file = index["symbols"], export_directory / index["files"][video_id]

    def format_problem(self, formula):
        """Return the video's axioms followed by `formula` as the conjecture."""
        conjecture = self.format_formula(formula, {})
        return f"{self.file.read_text('ascii')}fof(goal, conjecture, {conjecture}).\n"

    def get_symbol(self, word, arity):
        return self.symbols[word] + ("_3" if arity == 3 else "")

    def format_boundary(self, side, symbol):
        neighbour = "sceneBefore" if side == "begins" else "sceneAfter"
        return f"({symbol}({{s}},{{entities}}) & ~{symbol}({neighbour}({{s}}),{{entities}}))"

    def create_variable(self):
        return super().create_variable().upper()

    def format_exists(self, variable, body):
        return f"(?[{variable}]: ({body}))"
