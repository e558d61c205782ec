"""Writing a formula in a target's language."""

import ast
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

_CHOICE, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGNED, _ATOM = range(9)
_ARITHMETIC = {
    ast.Add: ("+", _SUM), ast.Sub: ("-", _SUM), ast.Mult: ("*", _PRODUCT), ast.Div: ("/", _PRODUCT),
}  # fmt: skip
_TESTS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}


@dataclass(frozen=True)
class Dialect:
    # By primitive. A pattern that starts with its first argument gets it in brackets if need be.
    calls: Mapping[str, str]
    helpers: Mapping[str, str] = field(default_factory=dict)  # the source of the other primitives
    names: Mapping[str, str] = field(default_factory=dict)
    variable: str = "{}"
    choice: str = "{then} if {test} else {otherwise}"
    is_bitwise: bool = False  # as pandas joins conditions

    def write(self, node: ast.expr, least: int = _CHOICE) -> str:
        text, binding = self._written(node)
        return f"({text})" if binding < least else text

    def helpers_for(self, primitives: Iterable[str]) -> list[str]:
        wanted = set(primitives)
        return [source.strip() for name, source in self.helpers.items() if name in wanted]

    def _written(self, node: ast.expr) -> tuple[str, int]:
        write = self.write
        match node:
            case ast.Constant(value):
                return json.dumps(value), _SIGNED if str(value).startswith("-") else _ATOM
            case ast.Name(name):
                return self.names.get(name) or self.variable.format(name), _ATOM
            case ast.Call(ast.Name(function), arguments) if function in self.helpers:
                return f"{function}({', '.join(map(write, arguments))})", _ATOM
            case ast.Call(ast.Name(function), [first, *others]):
                pattern = self.calls[function]
                subject = write(first, _ATOM if pattern.startswith("{0}") else _CHOICE)
                return pattern.format(subject, *map(write, others)), _ATOM
            case ast.BinOp(left, sign, right):
                symbol, binding = _ARITHMETIC[type(sign)]
                return f"{write(left, binding)} {symbol} {write(right, binding + 1)}", binding
            case ast.UnaryOp(ast.USub(), operand):
                return f"-{write(operand, _ATOM)}", _SIGNED
            case ast.UnaryOp(ast.Not(), operand):
                return ("~" if self.is_bitwise else "not ") + write(operand, _ATOM), _NOT
            case ast.Compare(left, [how], [right]):
                return f"{write(left, _SUM)} {_TESTS[type(how)]} {write(right, _SUM)}", _COMPARISON
            case ast.BoolOp(word, parts):
                joint = (("or", "and"), "|&")[self.is_bitwise][isinstance(word, ast.And)]
                least = _SUM if self.is_bitwise else _NOT
                texts = (write(it, _NOT if isinstance(it, ast.UnaryOp) else least) for it in parts)
                return f" {joint} ".join(texts), _AND if isinstance(word, ast.And) else _OR
        assert isinstance(node, ast.IfExp)
        test, then, otherwise = (write(part, _OR) for part in (node.test, node.body, node.orelse))
        return self.choice.format(test=test, then=then, otherwise=otherwise), _CHOICE
