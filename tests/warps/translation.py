"""A whole kernel as C: one function a basic block, which takes the active lanes in turn."""

from string import Template
from typing import NamedTuple

from tests.warps import instructions
from tests.warps.errors import UnsupportedPtxError
from tests.warps.flow import jump_kind
from tests.warps.operands import Operands, literal, width

_SOURCE = """\
#include "arithmetic.h"
typedef struct {{ u32 thread; {registers} {locals} }} Lane;
enum {{ BLOCKS = {block_count}, SITES = {site_count} }};
#include "warp.h"
{tables}
{functions}
static const Block blocks[BLOCKS] = {{ {blocks} }};
static const Region *find_variable(Lane *lane, u64 address) {{
    static Region found;
    {searches}
    return NULL;
}}
"""
_FUNCTION = """\
static int block{place}(Mask active) {{
    Mask taken = 0;
    for (Mask waiting = active; waiting; waiting &= waiting - 1) {{
        Lane *lane = &lanes[__builtin_ctz(waiting)];
        {declarations}
        {statements}
    }}
    return {successor};
}}"""
_THIS_LANE = "(waiting & -waiting)"


class Translation(NamedTuple):
    source: str
    sites: list[str]  # the text of each instruction that can fault


def translate(entry, blocks):
    variables = {f"variable{place}": each for place, each in enumerate(entry.variables.values())}
    addresses = {name: _address(name, variable) for name, variable in variables.items()}
    operands = Operands(
        entry.parameters, dict(zip(entry.variables, addresses.values(), strict=True))
    )
    bodies = [_body(place, block, operands) for place, block in enumerate(blocks)]
    source = _SOURCE.format(
        registers=_declarations(operands.lasting),
        locals="".join(_array(*each) for each in variables.items() if each[1].space == "local"),
        block_count=len(blocks),
        site_count=len(operands.sites),
        tables="\n".join(_table(*each) for each in variables.items() if each[1].space != "local"),
        functions="\n".join(
            _function(place, block, *bodies[place], operands.lasting)
            for place, block in enumerate(blocks)
        ),
        blocks=", ".join(f"{{block{place}, {each.rejoin}}}" for place, each in enumerate(blocks)),
        searches="\n".join(_search(addresses[name], each) for name, each in variables.items()),
    )
    return Translation(source, operands.sites)


def _body(place, block, operands):
    operands.start_block()
    statements = []
    for instruction in block.instructions:
        try:
            statements.append(_statement(instruction, place, block, operands))
        except UnsupportedPtxError as error:
            raise UnsupportedPtxError(f"{error}: {instruction.text}") from None
    return "\n".join(statements), operands.mentioned


def _statement(instruction, place, block, operands):
    operands.start_instruction(instruction)
    guard = operands.read(instruction.guard, "pred") if instruction.guard else "1"
    if jump_kind(instruction) == "brx.idx":
        code = _indexed_jump(instruction, block.targets, operands)
        return f"if ({guard}) {{ {code} }} else send({_THIS_LANE}, {place + 1});"
    if jump_kind(instruction):
        return f"taken |= waiting & -waiting & -(Mask){guard};" if instruction.guard else ""
    code = f"{{ {instructions.translate(instruction, operands)} }}"
    operands.end_instruction()
    return f"if ({guard}) {code}" if instruction.guard else code


def _indexed_jump(instruction, targets, operands):
    return (
        f"static const int targets[] = {{ {', '.join(map(str, targets))} }};"
        f"u32 index = {operands.read(instruction.operands[0], 'u32')};"
        f"if (index >= {len(targets)}) fail(lane, NO_TARGET, {operands.new_site()}, index);"
        f"send({_THIS_LANE}, targets[index]);"
    )


def _successor(place, block):
    if not block.targets:
        return place + 1
    if jump_kind(block.instructions[-1]) == "brx.idx":
        return "PARTED"
    if block.instructions[-1].guard:
        return f"branch(active, taken, {block.targets[0]}, {place + 1})"
    return block.targets[0]


def _function(place, block, statements, mentioned, lasting):
    """Most registers die in their block. As C variables they need never touch memory."""
    homes = {each.name: "lane->" * (each in lasting) + each.name for each in mentioned}
    return _FUNCTION.format(
        place=place,
        declarations=_declarations(mentioned - lasting),
        statements=Template(statements).substitute(homes),
        successor=_successor(place, block),
    )


def _declarations(registers):
    # The order must not vary, since the source names the cached library.
    ordered = sorted(registers, key=lambda register: (-width(register.type), register.name))
    return " ".join(f"{register.type} {register.name};" for register in ordered)


def _address(name, variable):
    return f"(u64)lane->{name}" if variable.space == "local" else f"(u64){name}"


def _array(name, variable, initialiser=""):
    alignment = max(variable.alignment, width(variable.type) // 8)
    return f"_Alignas({alignment}) b{width(variable.type)} {name}[{variable.length}]{initialiser};"


def _table(name, variable):
    values = ", ".join(literal(value, variable.type) for value in variable.values)
    return "static " + _array(name, variable, f" = {{ {values or 0} }}")


def _search(address, variable):
    size = variable.length * width(variable.type) // 8
    region = f"(Region){{ {address}, {size}, {variable.space.upper()} }}"
    return f"if (address - {address} < {size}) return found = {region}, &found;"
