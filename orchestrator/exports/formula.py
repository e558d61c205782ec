"""A series as a tree of Python's syntax, which a `Dialect` writes in its own language."""

import ast
from dataclasses import dataclass


@dataclass(frozen=True)
class Formula:
    """Its operators build larger formulas.

    A comparison has two forms: `node`, which is 1 or 0, since Pine has no arithmetic on true and
    false, and `comparison`, for where a test is wanted.
    """

    node: ast.expr
    comparison: ast.expr | None = None

    @property
    def test(self) -> "Formula":
        return Formula(self.comparison) if self.comparison else (self > 0).test

    def __add__(self, other: "Operand") -> "Formula":
        return self if other == 0 else _arithmetic(self, ast.Add(), other)

    def __radd__(self, other: float) -> "Formula":
        return _arithmetic(other, ast.Add(), self)

    def __sub__(self, other: "Operand") -> "Formula":
        return self if other == 0 else _arithmetic(self, ast.Sub(), other)

    def __rsub__(self, other: float) -> "Formula":
        return _arithmetic(other, ast.Sub(), self)

    def __mul__(self, other: "Operand") -> "Formula":
        return _arithmetic(self, ast.Mult(), other)

    def __rmul__(self, other: float) -> "Formula":
        if abs(other) == 1:
            return self if other > 0 else -self
        return _arithmetic(other, ast.Mult(), self)

    def __truediv__(self, other: "Operand") -> "Formula":
        return _arithmetic(self, ast.Div(), other)

    def __neg__(self) -> "Formula":
        return Formula(ast.UnaryOp(ast.USub(), self.node))

    def __abs__(self) -> "Formula":
        return call("abs", self)

    def __gt__(self, other: "Operand") -> "Formula":
        return Formula(call("above", self, other).node, compared(self, ast.Gt(), other))

    def __lt__(self, other: "Operand") -> "Formula":
        return Formula(call("above", other, self).node, compared(self, ast.Lt(), other))

    def __ge__(self, other: "Operand") -> "Formula":
        return Formula((~(self < other)).node, compared(self, ast.GtE(), other))

    def __le__(self, other: "Operand") -> "Formula":
        return Formula((~(self > other)).node, compared(self, ast.LtE(), other))

    def __and__(self, other: "Formula") -> "Formula":
        both = ast.BoolOp(ast.And(), [self.test.node, other.test.node])
        return Formula((self * other).node, both)

    def __invert__(self) -> "Formula":
        return 1 - self


Operand = Formula | ast.expr | float


def node_of(operand: Operand) -> ast.expr:
    if isinstance(operand, Formula):
        return operand.node
    if isinstance(operand, ast.expr):
        return operand
    return ast.Constant(int(operand) if operand % 1 == 0 and abs(operand) < 2**31 else operand)


def variable(name: str) -> Formula:
    return Formula(ast.Name(name))


def call(primitive: str, *arguments: Operand) -> Formula:
    return Formula(ast.Call(ast.Name(primitive), list(map(node_of, arguments)), []))


def compared(left: Operand, sign: ast.cmpop, right: Operand) -> ast.expr:
    return ast.Compare(node_of(left), [sign], [node_of(right)])


def names_in(node: ast.expr) -> list[str]:
    """The variables that it reads, and the primitives that it calls."""
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]


def _arithmetic(left: Operand, sign: ast.operator, right: Operand) -> Formula:
    return Formula(ast.BinOp(node_of(left), sign, node_of(right)))
