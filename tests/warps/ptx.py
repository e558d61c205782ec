"""Reading PTX text: the one kernel in it, and the tables beside that."""

import re
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from tests.warps.errors import UnsupportedPtxError

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_HEADER = re.compile(r"^\s*\.(?:version|target|address_size|file)\b.*", re.MULTILINE)
_ENTRY = re.compile(r"(?:\.visible\s+)?\.entry\s+[\w$]+\s*\((.*?)\)[^{]*\{(.*)\}", re.DOTALL)
_STATEMENT = re.compile(r"[{}]|[\w$]+:|\.loc\s[^\n]*|[^\s{}][^;]*;")
_INSTRUCTION = re.compile(r"(?:@(\S+) )?(\S+) ?(.*)")
_OPERAND = re.compile(r"\{[^}]*\}|[^,\s][^,]*")
_VARIABLE = re.compile(
    r"(?:\.(?:visible|common|weak) )?\.(const|global|local) (?:\.align (\d+) )?\.(\w+) "
    r"([\w$]+)(?:\[(\d+)\])?(?: ?= ?\{?([^}]*)\}?)?"
)


class Instruction(NamedTuple):
    text: str
    guard: str | None  # a predicate, perhaps with "!" before it
    opcode: str  # with its modifiers
    operands: list[str]
    scopes: tuple[dict, ...]  # of the registers that it can see, innermost first


class Register(NamedTuple):
    name: str  # unique in the kernel, and fit for C
    type: str


class Variable(NamedTuple):
    space: str
    alignment: int
    type: str
    length: int
    values: list[str]


@dataclass
class Entry:
    parameters: list[str]
    statements: list[Instruction | str] = field(default_factory=list)  # A string is a label.
    variables: dict[str, Variable] = field(default_factory=dict)
    jump_tables: dict[str, list[str]] = field(default_factory=dict)


def parse(text):
    text = _HEADER.sub("", _COMMENT.sub("", text))
    if re.search(r"\.func\b", text):
        raise UnsupportedPtxError("calls are not emulated, and this PTX has a .func")
    if len(re.findall(r"\.entry\b", text)) != 1 or not (found := _ENTRY.search(text)):
        raise UnsupportedPtxError("the PTX must have exactly one .entry")
    entry = Entry([declared.split()[-1] for declared in split_list(found[1])])
    for declaration in (text[: found.start()] + text[found.end() :]).split(";"):
        if declaration.strip():
            _declare_variable(entry, " ".join(declaration.split()))
    _read_body(entry, found[2])
    return entry


def split_list(text):
    return [item.strip() for item in text.split(",") if item.strip()]


def _read_body(entry, body):
    scopes, numbers = ({},), count()
    for statement in _STATEMENT.findall(body):
        statement = " ".join(statement.removesuffix(";").split())
        if statement == "{":
            scopes = ({}, *scopes)
        elif statement == "}":
            scopes = scopes[1:]
        elif statement.endswith(":"):
            entry.statements.append(statement.removesuffix(":"))
        elif statement.startswith("."):
            _read_directive(entry, statement, scopes[0], numbers)
        else:
            guard, opcode, rest = _INSTRUCTION.fullmatch(statement).groups()
            operands = [operand.strip() for operand in _OPERAND.findall(rest)]
            entry.statements.append(Instruction(statement, guard, opcode, operands, scopes))


def _read_directive(entry, statement, scope, numbers):
    if found := re.fullmatch(r"\.reg ?\.(\w+) ([^.]+)", statement):
        for name in _register_names(found[2]):
            scope[name] = Register(f"register{next(numbers)}", found[1])
    elif found := re.fullmatch(r"\.branchtargets (.+)", statement):
        entry.jump_tables[entry.statements.pop()] = split_list(found[1])
    elif not statement.startswith((".pragma ", ".loc ")):
        _declare_variable(entry, statement)


def _register_names(declared):
    for item in split_list(declared):
        if numbered := re.fullmatch(r"(.+)<(\d+)>", item):
            yield from (f"{numbered[1]}{number}" for number in range(int(numbered[2])))
        else:
            yield item


def _declare_variable(entry, statement):
    if not (found := _VARIABLE.fullmatch(statement)):
        raise UnsupportedPtxError(f"unknown declaration: {statement[:200]}")
    space, alignment, kind, name, length, values = found.groups()
    entry.variables[name] = Variable(
        space, int(alignment or 8), kind, int(length or 1), split_list(values or "")
    )
