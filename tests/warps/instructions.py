"""What each PTX instruction does to one lane, as C.

A pattern must match an opcode with all its modifiers. Approximate and flushing forms match none,
since PTX does not fix their bits; nor do those by which threads talk to each other.
"""

import re

from tests.warps.errors import UnsupportedPtxError
from tests.warps.operands import is_float, width
from tests.warps.ptx import split_list

INTEGER = r"[su](?:16|32|64)"
BITS = r"b(?:16|32|64)"
FLOAT = r"f(?:32|64)"
NUMBER = rf"[su](?:8|16|32|64)|{FLOAT}"
STORED = rf"b8|{BITS}|{NUMBER}"

# Opcode, type, operands' types (the result's first), value. "same" is the type, "wide" twice that.
_UNARY, _BINARY, _TERNARY = (" ".join(["same"] * count) for count in (2, 3, 4))
_FORMULAS = [
    ("mov", f"pred|{BITS}|{INTEGER}|{FLOAT}", _UNARY, "{0}"),
    (r"cvta(?:\.to)?\.(?:global|local|const)", "u64", _UNARY, "{0}"),
    ("selp", f"{BITS}|{INTEGER}|{FLOAT}", "same same same pred", "{2} ? {0} : {1}"),
    ("add", INTEGER, _BINARY, "{0} + {1}"),
    ("sub", INTEGER, _BINARY, "{0} - {1}"),
    (r"mul\.lo", INTEGER, _BINARY, "{0} * {1}"),
    (r"mad\.lo", INTEGER, _TERNARY, "{0} * {1} + {2}"),
    (r"mul\.hi", INTEGER, _BINARY, "({wide}){0} * {1} >> {bits}"),
    (r"mad\.hi", INTEGER, _TERNARY, "(({wide}){0} * {1} >> {bits}) + {2}"),
    (r"mul\.wide", "[su](?:16|32)", "wide same same", "({wide}){0} * {1}"),
    (r"mad\.wide", "[su](?:16|32)", "wide same same wide", "({wide}){0} * {1} + {2}"),
    # Dividing by zero gives a value that PTX leaves open, and no fault. C would fault on -1 too.
    ("div", "u(?:16|32|64)", _BINARY, "{1} ? {0} / {1} : -1"),
    ("rem", "u(?:16|32|64)", _BINARY, "{1} ? {0} % {1} : -1"),
    ("div", "s(?:16|32|64)", _BINARY, "{1} == -1 ? -{0} : {1} ? {0} / {1} : -1"),
    ("rem", "s(?:16|32|64)", _BINARY, "{1} == -1 ? 0 : {1} ? {0} % {1} : -1"),
    ("neg", f"s(?:16|32|64)|{FLOAT}", _UNARY, "-{0}"),
    ("abs", "s(?:16|32|64)", _UNARY, "{0} < 0 ? -{0} : {0}"),
    ("min", INTEGER, _BINARY, "{0} < {1} ? {0} : {1}"),
    ("max", INTEGER, _BINARY, "{0} > {1} ? {0} : {1}"),
    ("sad", INTEGER, _TERNARY, "{2} + ({0} < {1} ? {1} - {0} : {0} - {1})"),
    ("and", f"pred|{BITS}", _BINARY, "{0} & {1}"),
    ("or", f"pred|{BITS}", _BINARY, "{0} | {1}"),
    ("xor", f"pred|{BITS}", _BINARY, "{0} ^ {1}"),
    ("not", BITS, _UNARY, "~{0}"),
    ("not", "pred", _UNARY, "!{0}"),
    ("cnot", BITS, _UNARY, "!{0}"),
    ("lop3", "b32", "same same same same u8", "look_up_bits({0}, {1}, {2}, {3})"),
    ("shl", BITS, "same same u32", "{1} < {bits} ? {0} << {1} : 0"),
    ("shr", "[bu](?:16|32|64)", "same same u32", "{1} < {bits} ? {0} >> {1} : 0"),
    ("shr", "s(?:16|32|64)", "same same u32", "{0} >> ({1} < {bits} ? {1} : {bits} - 1)"),
    (r"shf\.l\.wrap", "b32", _TERNARY, "joined({0}, {1}) << {2} % 32 >> 32"),
    (r"shf\.r\.wrap", "b32", _TERNARY, "joined({0}, {1}) >> {2} % 32"),
    (r"shf\.l\.clamp", "b32", _TERNARY, "joined({0}, {1}) << ({2} < 32 ? {2} : 32) >> 32"),
    (r"shf\.r\.clamp", "b32", _TERNARY, "joined({0}, {1}) >> ({2} < 32 ? {2} : 32)"),
    ("prmt", "b32", _TERNARY, "pick_bytes(joined({0}, {1}), {2})"),
    ("popc", "b32|b64", "u32 same", "__builtin_popcountll({0})"),
    ("clz", "b32|b64", "u32 same", "{bits} - 1 - highest_bit({0})"),
    ("brev", "b32|b64", _UNARY, "reversed_bits({0}) >> (64 - {bits})"),
    ("bfind", "[su](?:32|64)", "u32 same", "highest_bit({0} < 0 ? ~{0} : {0})"),
    (
        r"bfind\.shiftamt",
        "[su](?:32|64)",
        "u32 same",
        "distance_from_top(highest_bit({0} < 0 ? ~{0} : {0}), {bits})",
    ),
    ("bfe", "u32|u64", "same same u8 u8", "unsigned_field({0}, {1}, {2})"),
    ("bfe", "s32|s64", "same same u8 u8", "signed_field({0}, {1}, {2})"),
    ("bfi", "b32|b64", "same same same u8 u8", "with_field({0}, {1}, {2}, {3})"),
    ("abs", FLOAT, _UNARY, "fabs{suffix}({0})"),
    ("copysign", FLOAT, _BINARY, "copysign{suffix}({1}, {0})"),
    ("min", FLOAT, _BINARY, "least({0}, {1})"),
    ("max", FLOAT, _BINARY, "greatest({0}, {1})"),
    (r"min\.NaN", "f32", _BINARY, "isunordered({0}, {1}) ? NAN : least({0}, {1})"),
    (r"max\.NaN", "f32", _BINARY, "isunordered({0}, {1}) ? NAN : greatest({0}, {1})"),
    (r"testp\.finite", FLOAT, "pred same", "isfinite({0})"),
    (r"testp\.infinite", FLOAT, "pred same", "isinf({0})"),
    (r"testp\.number", FLOAT, "pred same", "!isnan({0})"),
    (r"testp\.notanumber", FLOAT, "pred same", "isnan({0})"),
    (r"testp\.normal", FLOAT, "pred same", "isnormal({0}) || {0} == 0"),
    (r"testp\.subnormal", FLOAT, "pred same", "fpclassify({0}) == FP_SUBNORMAL"),
]
_ROUNDED_FORMULAS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "rcp": "1 / {0}",
    "sqrt": "sqrt{suffix}({0})",
    "fma": "fma{suffix}({0}, {1}, {2})",
    "mad": "fma{suffix}({0}, {1}, {2})",
}
_DIRECTIONS = {"rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}
_TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_ORDERS = {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNSIGNED_ORDERS = {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
_COMPARISONS = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in (_ORDERS | _UNSIGNED_ORDERS).items()},
    **{f"{name}u": f"isunordered({{0}}, {{1}}) | ({{0}} {s} {{1}})" for name, s in _ORDERS.items()},
    "ne": "({0} < {1}) | ({0} > {1})",
    "neu": "{0} != {1}",
    "num": "!isunordered({0}, {1})",
    "nan": "isunordered({0}, {1})",
}
_CONNECTIVES = {"and": "&", "or": "|", "xor": "^"}
_UPDATES = {
    "add": "old + {0}",
    "min": "old < {0} ? old : {0}",
    "max": "old > {0} ? old : {0}",
    "and": "old & {0}",
    "or": "old | {0}",
    "xor": "old ^ {0}",
    "inc": "old >= {0} ? 0 : old + 1",
    "dec": "old == 0 || old > {0} ? {0} : old - 1",
    "exch": "{0}",
    "cas": "old == {0} ? {1} : old",
}

_translators = []


def translate(instruction, operands):
    """C statements for any instruction but a jump, without its guard."""
    for pattern, translator in _translators:
        if found := pattern.fullmatch(instruction.opcode):
            return translator(operands, instruction.operands, *found.groups())
    raise UnsupportedPtxError("unknown instruction or modifier")


def _translates(pattern):
    def register(translator):
        _translators.append((re.compile(pattern), translator))
        return translator

    return register


def _elements(operand):
    return split_list(operand.strip("{}"))


def _suffix(kind):
    return "f" if kind == "f32" else ""


def _expect(texts, count):
    if len(texts) != count:
        raise UnsupportedPtxError(f"expected {count} operands")


@_translates(rf"mov\.({BITS})")
def _move_bits(operands, texts, kind):
    targets, sources = map(_elements, texts)
    target_bits, source_bits = width(kind) // len(targets), width(kind) // len(sources)
    whole = " | ".join(
        f"(u64){operands.read(source, f'b{source_bits}')} << {place * source_bits}"
        for place, source in enumerate(sources)
    )
    return f"u64 whole = {whole};" + "".join(
        operands.write(target, f"b{target_bits}", f"whole >> {place * target_bits}")
        for place, target in enumerate(targets)
    )


def _by_formula(roles, formula):
    def translator(operands, texts, kind):
        wide = f"{kind[0]}{2 * width(kind)}"
        kinds = [{"same": kind, "wide": wide}.get(role, role) for role in roles.split()]
        _expect(texts, len(kinds))
        values = map(operands.read, texts[1:], kinds[1:])
        value = formula.format(*values, wide=wide, bits=width(kind), suffix=_suffix(kind))
        return operands.write(texts[0], kinds[0], value)

    return translator


for _opcode, _kinds, _roles, _formula in _FORMULAS:
    _translates(rf"{_opcode}\.({_kinds})")(_by_formula(_roles, _formula))


def _rounded(formula, values, source, target, rounding):
    if rounding not in _DIRECTIONS:
        return formula.format(*values, suffix=_suffix(target))
    # Being volatile keeps the arithmetic between the two changes of mode.
    names = [f"value{place}" for place in range(len(values))]
    inputs = ", ".join(map("{} = {}".format, names, values))
    return (
        f"({{ fesetround({_DIRECTIONS[rounding]}); volatile {source} {inputs};"
        f" volatile {target} result = {formula.format(*names, suffix=_suffix(target))};"
        " fesetround(FE_TONEAREST); result; })"
    )


@_translates(rf"(add|sub|mul)()\.({FLOAT})")
@_translates(rf"({'|'.join(_ROUNDED_FORMULAS)})\.(r[nzmp])\.({FLOAT})")
def _float_arithmetic(operands, texts, name, rounding, kind):
    values = [operands.read(text, kind) for text in texts[1:]]
    value = _rounded(_ROUNDED_FORMULAS[name], values, kind, kind, rounding)
    return operands.write(texts[0], kind, value)


@_translates(rf"setp\.({'|'.join(_COMPARISONS)})(?:\.(and|or|xor))?\.({BITS}|{INTEGER}|{FLOAT})")
def _set_predicate(operands, texts, comparison, connective, kind):
    _expect(texts, 4 if connective else 3)
    formula = _COMPARISONS["neu" if comparison == "ne" and not is_float(kind) else comparison]
    if comparison in _UNSIGNED_ORDERS:
        kind = f"u{width(kind)}"
    code = f"pred holds = {formula.format(*(operands.read(text, kind) for text in texts[1:3]))};"
    combined = f" {_CONNECTIVES[connective]} other" if connective else ""
    if connective:
        code += f"pred other = {operands.read(texts[3], 'pred')};"
    for target, value in zip(texts[0].split("|"), ("holds", "(!holds)"), strict=False):
        code += operands.write(target.strip(), "pred", value + combined)
    return code


def _limits(kind):
    if kind[0] == "u":
        return "0", f"UINT{width(kind)}_MAX"
    return f"INT{width(kind)}_MIN", f"INT{width(kind)}_MAX"


def _float_to_integer(whole, source, target):
    lowest, highest = _limits(target)
    for_nan = f"1ULL << {width(target) - 1}" if source == "f64" or width(target) == 64 else "0"
    return (
        f"({{ f64 whole = {whole}; isnan(whole) ? ({target})({for_nan})"
        f" : whole <= {lowest} ? {lowest} : whole >= {highest} ? {highest} : ({target})whole; }})"
    )


def _converted(value, rounding, source, target):
    if rounding in _TO_WHOLE and is_float(source):
        whole = f"{_TO_WHOLE[rounding]}{_suffix(source)}({value})"
        return whole if is_float(target) else _float_to_integer(whole, source, target)
    may_round = is_float(target) and (not is_float(source) or width(target) < width(source))
    if may_round and rounding in ("rn", *_DIRECTIONS):
        return _rounded("{0}", [value], source, target, rounding)
    if not may_round and not rounding and is_float(source) == is_float(target):
        return value
    raise UnsupportedPtxError("the rounding does not suit the types")


@_translates(rf"cvt(?:\.(r[nzmp]i?))?(\.sat)?\.({NUMBER})\.({NUMBER})")
def _convert(operands, texts, rounding, saturates, target, source):
    _expect(texts, 2)
    value = _converted(operands.read(texts[1], source), rounding, source, target)
    if saturates and is_float(target):
        value = f"least(greatest(({target})({value}), 0), 1)"
    elif saturates and not is_float(source):
        value = "clamped({}, {}, {})".format(value, *_limits(target))
    return operands.write(texts[0], target, value)


def _cells(operands, address, space, kind, count, writes):
    """Declares `cells`, a checked pointer."""
    size = count * width(kind) // 8
    if space == "param":
        return f"{kind} *cells = (void *)({operands.parameter(address)});"
    spaces = space.upper() if space else "GLOBAL | LOCAL" + " | CONST" * (not writes)
    place = f"{operands.new_site()}, {operands.address(address)}, {size}"
    return f"{kind} *cells = reach(lane, {place}, {spaces});"


# Hints for the caches change nothing here.
@_translates(
    r"ldu?(?:\.volatile)?(?:\.(param|global|local|const))?(?:\.(?:ca|cg|cs|lu|cv))?(?:\.nc)?"
    rf"(?:\.v([24]))?\.({STORED})"
)
def _load(operands, texts, space, count, kind):
    _expect(texts, 2)
    _expect(targets := _elements(texts[0]), int(count or 1))
    return _cells(operands, texts[1], space, kind, len(targets), writes=False) + "".join(
        operands.write(target, kind, f"cells[{place}]") for place, target in enumerate(targets)
    )


@_translates(
    rf"st(?:\.volatile)?(?:\.(global|local))?(?:\.(?:wb|cg|cs|wt))?(?:\.v([24]))?\.({STORED})"
)
def _store(operands, texts, space, count, kind):
    _expect(texts, 2)
    _expect(sources := _elements(texts[1]), int(count or 1))
    return _cells(operands, texts[0], space, kind, len(sources), writes=True) + "".join(
        f"cells[{place}] = {operands.read(source, kind)};" for place, source in enumerate(sources)
    )


# Lanes take turns, so every update is atomic. The one for .f32 is left out because it flushes.
@_translates(rf"(atom|red)(?:\.global)?\.({'|'.join(_UPDATES)})\.([bsu](?:32|64)|f64)")
def _update(operands, texts, name, operation, kind):
    target, address, *sources = texts if name == "atom" else ["_", *texts]
    new = _UPDATES[operation].format(*(operands.read(source, kind) for source in sources))
    cells = _cells(operands, address, "global", kind, 1, writes=True)
    return f"{cells} {kind} old = *cells; *cells = {new}; {operands.write(target, kind, 'old')}"


@_translates("trap")
def _trap(operands, texts):
    return f"fail(lane, TRAPPED, {operands.new_site()}, 0);"
