"""From a loss that is written in SQL, over the columns and x[0], x[1], ..., to a tree of convex blocks."""

from collections.abc import Iterator

from sqlglot import exp

from veilstat_app.minimizations.features import limit_steps
from veilstat_app.sql.expressions import Translator, arguments
from veilstat_app.sql.syntax import blaming, parse_tree, refusal
from veilstat_core.convex.composed import (
    Add,
    Composed,
    Datum,
    Exp,
    Greatest,
    LogSumExp,
    Node,
    Norm,
    Power,
    Times,
    Variable,
)
from veilstat_core.data.expressions import Expression, conditions, operators
from veilstat_core.data.expressions.cases import case
from veilstat_core.data.expressions.nodes import Constant
from veilstat_core.data.features import Factor
from veilstat_core.data.schema import Schema
from veilstat_core.errors import Invalid

MAX_VARIABLES = 100
MAX_NODES = 3_000
MAX_EXPONENT = 8

_VARIABLES = {f"x[{index}]": index for index in range(MAX_VARIABLES)}
_RULES = (
    "x may appear under +, -, ABS, EXP, GREATEST, LEAST, POWER, LN(EXP(a) + ...), SQRT(POWER(a, 2) + ...) and a CASE's "
    "results, and may be multiplied or divided by anything without x."
)


def read_custom(text: str, schema: Schema) -> tuple[Composed, list[Factor]]:
    """The loss, and the parts of it that involve no x, which are its targets."""
    tree = parse_tree(text)
    if not _varies(tree):
        raise Invalid("A custom loss must use x, as in POWER(x[0] + x[1] * age - income, 2).")
    if sum(1 for _ in tree.walk()) > MAX_NODES:
        raise Invalid(f"A custom loss may have at most {MAX_NODES:,} words and operators.")
    reader = _Reader(Translator(schema))
    root = reader.node(tree)
    if not root.convex:
        raise Invalid("The loss is concave in x, so it has no minimum to find. Put a minus sign before it.")
    limit_steps(sum(value.steps for value in reader.data), "The parts of the loss without x")
    if unused := set(range(max(reader.variables))) - reader.variables:
        raise Invalid(f"The loss does not use x[{min(unused)}]. Number the variables from x[0], without gaps.")
    return Composed(root, len(reader.variables)), list(reader.data.values())


class _Reader:
    def __init__(self, translator: Translator) -> None:
        self._translator = translator
        self.variables: set[int] = set()
        self.data: dict[Expression, Factor] = {}

    def node(self, tree: exp.Expr) -> Node:
        with blaming(tree):
            built = self._build(tree) if _varies(tree) else self._datum(self._translator.number(tree), tree)
        if not (built.convex or built.concave):
            raise refusal(
                tree,
                "Composition rules cannot show that this part is convex. Add only convex terms, multiply one only by "
                "what cannot be negative, and give ABS and POWER an operand that is linear in x or never negative.",
            )
        return built

    def _build(self, tree: exp.Expr) -> Node:
        number = self._translator.number
        match tree:
            case exp.Bracket():
                return self._variable(tree)
            case exp.Paren():
                return self.node(tree.this)
            case exp.Add():
                return Add(*map(self.node, _terms(tree)))
            case exp.Sub():
                return Add(self.node(tree.this), self._negated(self.node(tree.expression)))
            case exp.Neg():
                return self._negated(self.node(tree.this))
            case exp.Abs():
                return Power(self.node(tree.this), 1)
            case exp.Exp():
                return Exp(self.node(tree.this))
            case exp.Greatest():
                return Greatest(*map(self.node, arguments(tree)))
            case exp.Least():
                return self._negated(Greatest(*(self._negated(self.node(part)) for part in arguments(tree))))
            case exp.Mul() | exp.Pow() if (base := _squared(tree)) is not None:
                return Power(self.node(base), 2)
            case exp.Mul() if not _varies(tree.this) or not _varies(tree.expression):
                return Times(*map(self.node, sorted([tree.this, tree.expression], key=_varies)))
            case exp.Div() if not _varies(tree.expression):
                inverse = operators.DIVIDE(Constant(1), number(tree.expression))
                return Times(self._datum(inverse, tree.expression), self.node(tree.this))
            case exp.Pow() if not _varies(tree.expression):
                return self._power(self.node(tree.this), number(tree.expression))
            case exp.Ln():
                return LogSumExp(*(self._undone(term, operators.LN, _exponent(term)) for term in _terms(tree.this)))
            case exp.Sqrt():
                return Norm(*(self._undone(term, operators.SQRT, _squared(term)) for term in _terms(tree.this)))
            case exp.Case() if tree.this is None and not any(_varies(when.this) for when in tree.args["ifs"]):
                return self._case(tree)
        raise Invalid(f"This is not convex in x, or not known to be. {_RULES}")

    def _variable(self, tree: exp.Bracket) -> Node:
        if (index := _VARIABLES.get(tree.sql().lower())) is None:
            raise Invalid(f"The variables are x[0] to x[{MAX_VARIABLES - 1}].")
        self.variables.add(index)
        return Variable(index)

    def _datum(self, value: Expression, tree: exp.Expr | None = None) -> Datum:
        factor = self.data.setdefault(value, Factor("" if tree is None else tree.sql("duckdb"), value))
        return Datum(list(self.data).index(value), factor.bounds)

    def _negated(self, node: Node) -> Node:
        return Times(self._datum(Constant(-1)), node)

    def _power(self, base: Node, exponent: Expression) -> Node:
        if not isinstance(exponent, Constant) or not 1 <= exponent.value <= MAX_EXPONENT:
            raise Invalid(f"For a convex loss, the exponent is a constant from 1 to {MAX_EXPONENT}.")
        if exponent.value % 2 and exponent.value > 1 and base.range[0] < 0:
            raise Invalid("This power is not convex where its base is negative. Put ABS around the base.")
        return base if exponent.value == 1 else Power(base, exponent.value)

    def _undone(self, term: exp.Expr, inverse: operators.Operator, inner: exp.Expr | None) -> Node:
        """What a term under LN is the exponential of, or a term under SQRT the square of."""
        if not _varies(term):
            value = self._translator.number(term)
            if value.range.low < 0:
                raise Invalid("This is not convex where a term without x is negative. Use GREATEST(term, 0).")
            # A term of 0 adds nothing. Its logarithm would be NULL, and its row left out.
            tiny = inverse is operators.LN and value.range.low == 0
            return self._datum(inverse(operators.ADD(value, Constant(1e-300)) if tiny else value), term)
        if inner is None:
            raise Invalid(f"This is not convex in x, or not known to be. {_RULES}")
        return self.node(inner)

    def _case(self, tree: exp.Case) -> Node:
        if tree.args.get("default") is None:
            raise Invalid("A CASE whose results use x needs an ELSE.")
        tests = [self._translator.condition(when.this) for when in tree.args["ifs"]]
        taken = case([(test, Constant(place)) for place, test in enumerate(tests)], Constant(len(tests)))
        results = [*(when.args["true"] for when in tree.args["ifs"]), tree.args["default"]]
        flags = (self._datum(conditions.compare("=", taken, Constant(place))) for place in range(len(results)))
        return Add(*(Times(flag, self.node(result)) for flag, result in zip(flags, results, strict=True)))


def _varies(tree: exp.Expr) -> bool:
    return tree.find(exp.Bracket) is not None


def _terms(tree: exp.Expr) -> Iterator[exp.Expr]:
    """The terms of a sum. One without x stays whole."""
    if isinstance(tree := tree.unnest(), exp.Add) and _varies(tree):
        yield from _terms(tree.this)
        yield from _terms(tree.expression)
    else:
        yield tree


def _exponent(tree: exp.Expr) -> exp.Expr | None:
    return tree.this if isinstance(tree, exp.Exp) else None


def _squared(tree: exp.Expr) -> exp.Expr | None:
    square = isinstance(tree, exp.Pow) and tree.expression == exp.Literal.number(2)
    return tree.this if square or (isinstance(tree, exp.Mul) and tree.this == tree.expression) else None
