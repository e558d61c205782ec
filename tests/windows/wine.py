"""Windows' own Python and wheels under Wine, with this checkout installed.

    python -m tests.windows.wine -m orchestrator submit --bots 300k

Wine shows imports, paths, encodings, processes and locks, but no virus scanner or real console.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

ROOT = Path(__file__).parents[2]
PROGRAMS = ("wine", "wineserver", "micromamba", "ld")
PYTHON = "3.13"  # Before it, Dask calibrates Windows' clock, which never ends under Wine.
# Kept between runs, with the compiled kernels in it.
HOME = user_cache_path("backtest-orchestrator-tests") / f"wine-python-{PYTHON}"
BASE = HOME / "python"
USER = HOME / "prefix" / "drive_c" / "Zoë Müller"
SCRIPTS, PACKAGES = USER / "venv" / "Scripts", USER / "venv" / "Lib" / "site-packages"
ENVIRONMENT = {
    "HOME": str(HOME),
    "PATH": os.environ["PATH"],
    "LC_ALL": "C.UTF-8",  # Wine then takes the code page 1252, as in western Europe and America.
    "WINEPREFIX": str(HOME / "prefix"),
    "WINEPATH": f"Z:{BASE}/Library/bin",
    "WINEDEBUG": "-all",
    # No offer to download .NET or a browser, no debugger, and Microsoft's own C library.
    "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=d;ucrtbase=n,b",
}


@contextmanager
def windows():
    """Within this, `python` can be called. No process outlives it."""
    if is_new := not (HOME / "ready").exists():
        shutil.rmtree(HOME, ignore_errors=True)
        (HOME / "prefix").mkdir(parents=True)
    quietly = {"env": ENVIRONMENT, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Started apart, or Wine's services would inherit the first program's pipes and hold them open.
    subprocess.run(["wineserver", "--persistent"], **quietly)
    try:
        subprocess.run(["wine", "wineboot"], check=True, **quietly)
        if is_new:
            _install_python()
            (HOME / "ready").touch()
        _install_checkout()
        yield
    finally:
        subprocess.run(["wineserver", "--kill"], **quietly)


def python(*arguments, folder=USER, seconds=1200):
    return _wine(SCRIPTS / "python.exe", *arguments, folder=folder, seconds=seconds)


def _wine(*line, folder=HOME, seconds=300):
    """All three streams are pipes, as Windows' Python cannot start on a file of Linux's."""
    return subprocess.run(
        ["wine", *map(str, line)],
        cwd=folder,
        env=ENVIRONMENT,
        input="",
        capture_output=True,
        encoding="cp1252",
        errors="replace",
        timeout=seconds,
    )


def _check(finished):
    assert finished.returncode == 0, finished.stdout + finished.stderr


def _linux(*line):
    _check(subprocess.run(list(map(str, line)), capture_output=True, text=True))


def _install_python():
    packages = ("--platform", "win-64", "--channel", "conda-forge", f"python={PYTHON}")
    _linux("micromamba", "create", "--yes", "--prefix", BASE, *packages)
    _check(_wine("winecfg", "-v", "win10"))
    _bridge_gaps_in_wine()
    _check(_wine(BASE / "python.exe", "-m", "venv", "--without-pip", r"C:\Zoë Müller\venv"))


def _bridge_gaps_in_wine():
    """Wine 8 lacks CopyFile2, part of WMI, and the source of Rust's random numbers."""
    (BASE / "Lib" / "sitecustomize.py").write_text("import _winapi\ndel _winapi.CopyFile2\n")
    (BASE / "DLLs" / "_wmi.pyd").unlink()
    exports, library = HOME / "random.def", BASE / "bcryptprimitives.dll"
    exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
    _linux("ld", "-m", "i386pep", "--shared", "--entry", "0", "--output", library, exports)


def _install_checkout():
    uv = (sys.executable, "-m", "uv")
    platform = ("--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON)
    needs = ("-r", ROOT / "pyproject.toml", "--extra", "fetch", "--extra", "tls")
    tools = ("pip", "pytest", "hypothesis", "-c", ROOT / "constraints.txt")
    _linux(*uv, "pip", "install", *platform, "--target", PACKAGES, *needs, *tools)
    with tempfile.TemporaryDirectory() as scratch:
        _linux(
            *uv, "build", "--wheel", "--out-dir", scratch, _as_git_clones(Path(scratch, "clone"))
        )
        (wheel,) = Path(scratch).glob("*.whl")
        # Windows' pip, since it makes orchestrator.exe.
        alone = ("--no-index", "--no-deps", "--no-compile", "--force-reinstall")
        _check(python("-m", "pip", "install", *alone, f"Z:{wheel}"))
    shutil.rmtree(USER / "tests", ignore_errors=True)
    shutil.copytree(ROOT / "tests", USER / "tests", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", USER)


def _as_git_clones(clone):
    """On Windows, Git writes each link as a file that holds its target."""
    for name in ("orchestrator", "cluster", "configs", "kernels"):
        shutil.copytree(ROOT / name, clone / name, symlinks=True)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, clone)
    for link in filter(Path.is_symlink, list((clone / "orchestrator").iterdir())):
        target = link.readlink()
        link.unlink()
        link.write_text(str(target))
    return clone


if __name__ == "__main__":
    with windows():
        finished = python(*sys.argv[1:], seconds=None)
    print(finished.stderr, end="", file=sys.stderr)
    print(finished.stdout, end="")
    sys.exit(finished.returncode)
