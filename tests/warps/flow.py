"""A kernel's basic blocks, and where the lanes that part at the end of each meet again."""

import re
from dataclasses import dataclass, field
from functools import reduce
from operator import and_

from tests.warps.ptx import Instruction

_JUMP = re.compile(r"(bra|brx\.idx|ret)(?:\.uni)?|(exit)")


@dataclass
class Block:
    label: str = ""
    instructions: list[Instruction] = field(default_factory=list)
    # Blocks go by their place in the list. The place after the last stands for the exit.
    targets: list[int] = field(default_factory=list)  # of the jump that ends it, if one does
    successors: list[int] = field(default_factory=list)
    rejoin: int = 0


def jump_kind(instruction):
    """One of "bra", "brx.idx", "ret" and "exit", or None for any other instruction."""
    found = _JUMP.fullmatch(instruction.opcode)
    return found and found[found.lastindex]


def basic_blocks(entry):
    blocks = _split(entry.statements)
    places = {block.label: place for place, block in enumerate(blocks)}
    for place, block in enumerate(blocks):
        block.successors = [place + 1]
        if block.instructions and _ends_a_block(last := block.instructions[-1]):
            block.targets = _targets(last, places, entry.jump_tables, len(blocks))
            block.successors = block.targets + [place + 1] * bool(last.guard)
    for block, rejoin in zip(blocks, _nearest_post_dominators(blocks), strict=True):
        block.rejoin = rejoin
    return blocks


def _ends_a_block(instruction):
    return jump_kind(instruction) or instruction.opcode == "trap"


def _split(statements):
    blocks = [Block()]
    for statement in statements:
        if isinstance(statement, str):
            blocks.append(Block(statement))
        else:
            blocks[-1].instructions.append(statement)
            if _ends_a_block(statement):
                blocks.append(Block())
    return [block for block in blocks if block.label or block.instructions]


def _targets(instruction, places, jump_tables, exit_place):
    match jump_kind(instruction):
        case "bra":
            return [places[instruction.operands[0]]]
        case "brx.idx":
            return [places[label] for label in jump_tables[instruction.operands[1]]]
        case "ret" | "exit":
            return [exit_place]
    return []  # A trap ends the launch, so no lane waits for one that takes it.


def _nearest_post_dominators(blocks):
    """For each block, the first one that every path from it to the exit passes."""
    exit_place = len(blocks)
    passed = _post_dominators(blocks)
    owners = {bits: place for place, bits in enumerate(passed)}
    return [owners.get(passed[place] & ~(1 << place), exit_place) for place in range(exit_place)]


def _post_dominators(blocks):
    """As sets of bits, which start full and shrink until they stand still."""
    everything = (2 << len(blocks)) - 1
    passed, before = [everything] * len(blocks) + [1 << len(blocks)], None
    while passed != before:
        before = passed.copy()
        for place in reversed(range(len(blocks))):
            ahead = (passed[successor] for successor in blocks[place].successors)
            passed[place] = reduce(and_, ahead, everything) | 1 << place
    return passed
