"""PTX operands as C expressions. The C types bear PTX's names."""

import re

from tests.warps.errors import UnsupportedPtxError

_SPECIAL_REGISTERS = {
    "%tid.x": "lane->thread",
    "%ntid.x": "launch->threads_a_block",
    "%ctaid.x": "thread_block",
    "%nctaid.x": "launch->thread_blocks",
    "%laneid": "lane->thread % 32",
}


def width(kind):
    return 1 if kind == "pred" else int(kind[1:])


def is_float(kind):
    return kind[0] == "f"


def literal(text, kind):
    """The bits of a number, as an integer of C."""
    if re.fullmatch(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}", text):
        if width(kind) == 4 * len(text[2:]):
            return f"0x{text[2:]}ULL"
    elif re.fullmatch(r"-?(?:\d+|0[xX][0-9a-fA-F]+)U?", text) and not is_float(kind):
        return f"{text.removesuffix('U')}ULL"
    raise UnsupportedPtxError(f"unknown .{kind} operand {text}")


def _reinterpreted(value, source, target):
    if is_float(source) == is_float(target):
        return f"(({target}){value})"
    return f"as_{target}({value})" if is_float(target) else f"(({target})bits_of_{source}({value}))"


class Operands:
    """Serves one kernel, block by block. Registers come out as `$name`, to be placed later."""

    def __init__(self, parameters, addresses):
        self.parameters = parameters
        self.addresses = addresses  # of the variables, by name
        self.sites = []  # the instructions that can fault
        self.lasting = set()  # the registers that some block reads before it has set them
        self.start_block()

    def start_block(self):
        self.mentioned, self._set = set(), set()

    def start_instruction(self, instruction):
        self._instruction, self._targets = instruction, set()

    def end_instruction(self):
        if not self._instruction.guard:
            self._set |= self._targets

    def read(self, text, kind):
        if kind == "pred" and text.startswith("!"):
            return f"(!{self.read(text[1:], kind)})"
        if register := self._register(text):
            if register not in self._set:
                self.lasting.add(register)
            return _reinterpreted(f"${register.name}", register.type, kind)
        value = _SPECIAL_REGISTERS.get(text) or self.addresses.get(text) or literal(text, kind)
        return _reinterpreted(f"({value})", "u64", kind)

    def write(self, text, kind, value):
        """A statement. A register wider than the value takes its sign, or zeros, as in PTX."""
        if text == "_":
            return ""
        if not (register := self._register(text)):
            raise UnsupportedPtxError(f"unknown register {text}")
        self._targets.add(register)
        return f"${register.name} = {_reinterpreted(f'({kind})({value})', kind, register.type)};"

    def address(self, text):
        base, offset = _base_and_offset(text)
        return f"{self.read(base, 'u64')} + {offset}"

    def parameter(self, text):
        name, offset = _base_and_offset(text)
        if name not in self.parameters:
            raise UnsupportedPtxError(f"unknown parameter {name}")
        return f"(u64)launch->parameters[{self.parameters.index(name)}] + {offset}"

    def new_site(self):
        self.sites.append(self._instruction.text)
        return len(self.sites) - 1

    def _register(self, text):
        for scope in self._instruction.scopes:
            if text in scope:
                self.mentioned.add(scope[text])
                return scope[text]
        return None


def _base_and_offset(text):
    base, _, offset = text.strip("[]").partition("+")
    return base.strip(), literal(offset.strip() or "0", "u64")
