"""The device array: a NumPy array in device memory, behind a wall."""

import operator

import numpy as np

from tests.warps import memory
from tests.warps.records import note_operation, note_wait

# Each name comes with the keywords that CuPy takes too: it has no `where`, `initial` or `mode`.
METHODS = {
    **dict.fromkeys(["sum", "prod", "mean"], "axis dtype out keepdims"),
    **dict.fromkeys(["any", "all", "max", "min", "argmax", "argmin"], "axis out keepdims"),
    **dict.fromkeys(["cumsum", "cumprod"], "axis dtype out"),
    "astype": "dtype order copy",
    "clip": "min max out",
    "copy": "order",
    "fill": "value",
    "nonzero": "",
    "take": "axis out",
}
_VIEWS = {"ravel": "order", "reshape": "order", "squeeze": "axis", "transpose": "", "view": "dtype"}
_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_OTHER_OPERATORS = "lt le gt ge eq ne neg abs invert"
# How often CuPy 14 waits for the card inside a call, to check values or to size the result. Its
# sorts don't (Thrust's `par_nosync`), nor do uploads, which go through pinned memory.
_WAITS = {"bincount": 2, "flatnonzero": 1, "nonzero": 1}

stand_ins = {}  # by the NumPy function, which hands a device array over to it as it would to CuPy


class ndarray:  # noqa: N801
    __hash__ = None

    def __init__(self, values):
        if values.dtype.kind not in "biufc":
            raise ValueError(f"CuPy has no arrays of {values.dtype}")
        self._values = values if memory.holds(values) else memory.copy_in(values)

    @property
    def __cuda_array_interface__(self):
        values = self._values
        return {
            "version": 3,
            "shape": values.shape,
            "strides": None if values.flags.c_contiguous else values.strides,
            "typestr": values.dtype.str,
            "descr": values.dtype.descr,
            "data": (values.ctypes.data if values.size else 0, False),
            "stream": 1,
        }

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a device array does not turn into a host array by itself")

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        return self.__array_function__(
            ufunc if method == "__call__" else None, (), arguments, options
        )

    def __array_function__(self, function, types, arguments, options):
        if function not in stand_ins:
            return NotImplemented
        return stand_ins[function](*arguments, **options)

    def __repr__(self):
        return f"device {self._values!r}"

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[place] for place in range(len(self)))

    def __getitem__(self, key):
        found = self._values[_index(key)]
        if isinstance(found, np.ndarray) and not memory.holds(found):
            note_operation("getitem")
        return wrap(found)

    def __setitem__(self, key, value):
        note_operation("setitem")
        self._values[_index(key)] = unwrap(value)

    @property
    def T(self):  # noqa: N802
        return self.transpose()

    def get(self):
        note_operation("download")
        note_wait("download")
        return np.array(self._values, order="C")

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())


def wrap(value):
    if isinstance(value, tuple):
        return tuple(map(wrap, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def unwrap(value, shapes=False):
    """Refuses arrays on the host. A list or tuple is one too, unless it may be a shape."""
    if isinstance(value, ndarray):
        return value._values
    if isinstance(value, list | tuple):
        if shapes or all(isinstance(item, ndarray) for item in value):
            return type(value)(unwrap(item) for item in value)
    elif not isinstance(value, np.ndarray):
        return value
    raise TypeError(f"a host {type(value).__name__} cannot be mixed with device arrays")


def _index(key):
    """CuPy takes indices from the host too."""
    if isinstance(key, tuple):
        return tuple(map(_index, key))
    index = key._values if isinstance(key, ndarray) else key
    if isinstance(index, np.ndarray | list) and np.asarray(index).dtype == bool:
        note_wait("mask")  # CuPy counts its true places first, to write as to read.
    return index


def _waits(name, arguments, options):
    if name == "where":
        return len(arguments) == 1
    # A length that is on the device has to be read before the result can be allocated.
    lengths = {
        "arange": [*arguments, *options.values()],
        "repeat": [*arguments[1:2], options.get("repeats")],
        **dict.fromkeys(["full", "ones", "zeros"], arguments[:1]),
    }
    return _WAITS.get(name, any(isinstance(each, ndarray) for each in lengths.get(name, ())))


def operation(name, function, keywords="", shapes=False, counted=True):
    """A NumPy function, made to take and give device arrays."""

    def stand_in(*arguments, **options):
        if unknown := options.keys() - keywords.split():
            raise TypeError(f"the stand-in for CuPy's {name} does not take {sorted(unknown)}")
        note_wait(name, _waits(name, arguments, options))
        arguments = [unwrap(argument, shapes) for argument in arguments]
        options = {key: unwrap(value, shapes or key == "axis") for key, value in options.items()}
        if counted:
            note_operation(name)
        with np.errstate(all="ignore"):
            return wrap(function(*arguments, **options))

    return stand_in


def _add_members():
    for name in ("dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size", "strides"):
        setattr(ndarray, name, property(operator.attrgetter(f"_values.{name}")))
    for name, keywords in METHODS.items():
        setattr(ndarray, name, operation(name, getattr(np.ndarray, name), keywords))
    for name, keywords in _VIEWS.items():
        view = operation(name, getattr(np.ndarray, name), keywords, shapes=True, counted=False)
        setattr(ndarray, name, view)
    arithmetic = [prefix + name for name in _ARITHMETIC.split() for prefix in ("", "r", "i")]
    for name in arithmetic + _OTHER_OPERATORS.split():
        setattr(ndarray, f"__{name}__", operation(name, getattr(np.ndarray, f"__{name}__")))


_add_members()
