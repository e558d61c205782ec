"""Compiling C into shared libraries, once for each content."""

import hashlib
import platform
import subprocess
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

HERE = Path(__file__).parent
# More optimisation costs more seconds than it saves. A fused product would change the bits.
_FLAGS = ["-O1", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fwrapv"]
if platform.machine() == "x86_64":
    _FLAGS.append("-march=x86-64-v2")  # for counting bits and rounding without a call


def build(source, name):
    """The library's path. Its folder holds nothing else."""
    headers = [path.read_text() for path in sorted(HERE.glob("*.h"))]
    digest = hashlib.sha256(repr((source, name, headers, _FLAGS)).encode()).hexdigest()
    library = user_cache_path("backtest-orchestrator") / "warps" / digest[:24] / name
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        # Renaming is atomic, so processes that build at once never load half a file.
        with tempfile.TemporaryDirectory(dir=library.parent.parent) as folder:
            _compile(source, Path(folder, name))
            Path(folder, name).replace(library)
    return library


def _compile(source, library):
    linking = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-o", library, "-lm"]
    command = ["gcc", *_FLAGS, "-I", HERE, "-x", "c", "-", *linking]
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"gcc failed:\n{result.stderr[:4000]}")
