"""Charts as JSON that is small, and safe inside a script element."""

import base64
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from orchestrator.reports.charts import Chart, Layer

_PLACES = {"x", "exit_x", "stop"}  # columns that may hold times, which need all their digits


class Packer:
    """Collects a page's charts. Columns of numbers go in binary, and equal ones only once."""

    def __init__(self) -> None:
        self._charts: list[dict[str, Any]] = []
        self._arrays: dict[tuple[int, bytes], int] = {}

    def add(self, chart: Chart) -> int:
        self._charts.append(self._plain(chart))
        return len(self._charts) - 1

    def json(self) -> Markup:
        arrays = [[size, base64.b64encode(data).decode()] for size, data in self._arrays]
        document = {"charts": self._charts, "arrays": arrays}
        return htmlsafe_json_dumps(document, separators=(",", ":"), allow_nan=False)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._plain(item) for item in value]
        if not is_dataclass(value):
            return value
        plain = {field.name: self._plain(getattr(value, field.name)) for field in fields(value)}
        if isinstance(value, Layer):
            plain["columns"] = {name: self._column(name, c) for name, c in value.columns.items()}
        return plain

    def _column(self, name: str, values: Any) -> int | list[str]:
        if len(values) and isinstance(values[0], str):
            return list(values)
        exact = np.asarray(values, "<f8")
        with np.errstate(over="ignore"):
            short = exact.astype("<f4")
        tolerance = 0 if name in _PLACES else 1e-6
        suffices = np.allclose(short, exact, rtol=tolerance, atol=0, equal_nan=True)
        is_bytes = np.isin(exact, np.arange(256)).all()  # as trades' sides and reasons are
        array = exact.astype("u1") if is_bytes else short if suffices else exact
        return self._arrays.setdefault((array.itemsize, array.tobytes()), len(self._arrays))
