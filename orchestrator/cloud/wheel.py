"""A wheel of the code that is running, be it a checkout or an installed copy."""

import base64
import hashlib
import os
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from orchestrator.errors import RunError
from orchestrator.version import VERSION

_DISTRIBUTION = "backtest-orchestrator"
_STEM = f"{_DISTRIBUTION.replace('-', '_')}-{VERSION}"
_PACKAGE = Path(__file__).parent.parent
_FIELDS = ("Requires-Python", "Requires-Dist", "Provides-Extra")
_FORMAT = "Wheel-Version: 1.0\nGenerator: orchestrator\nRoot-Is-Purelib: true\nTag: py3-none-any\n"

WHEEL = f"{_STEM}-py3-none-any.whl"


def write_wheel(folder: Path) -> Path:
    """An installed copy has no `pyproject.toml` to build from, so the files are packed as is."""
    files = dict(_package_files())
    files |= {f"{_STEM}.dist-info/{name}": text.encode() for name, text in _description().items()}
    record = f"{_STEM}.dist-info/RECORD"
    lines = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[record] = "".join([*lines, f"{record},,\n"]).encode()
    with zipfile.ZipFile(folder / WHEEL, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return folder / WHEEL


def _package_files() -> Iterator[tuple[str, bytes]]:
    # In a checkout, `kernels` and `cluster` are links.
    for root, folders, names in os.walk(_PACKAGE, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        for path in (Path(root, name) for name in sorted(names) if not name.startswith(".")):
            yield path.relative_to(_PACKAGE.parent).as_posix(), path.read_bytes()


def _description() -> dict[str, str]:
    try:
        installed = metadata.distribution(_DISTRIBUTION)
    except metadata.PackageNotFoundError:
        raise RunError("cloud needs the package's metadata; run `pip install -e .` first") from None
    fields = [("Metadata-Version", "2.1"), ("Name", _DISTRIBUTION), ("Version", VERSION)]
    fields += [(key, value) for key in _FIELDS for value in installed.metadata.get_all(key) or ()]
    return {
        "METADATA": "".join(f"{key}: {value}\n" for key, value in fields),
        "WHEEL": _FORMAT,
        "entry_points.txt": installed.read_text("entry_points.txt") or "",
    }


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
