"""Carrying the project's needs to a CUDA image that has no network. Standard library only.

`make gpu-wheels` runs this where there is a network, and `make gpu-check` uses what it leaves.
"""

import argparse
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Too large to carry, or tied to the image's CUDA. CuPy is never asked for, for the same reasons.
IMAGE_HAS = ("cuda-bindings", "llvmlite", "numba", "numpy", "pandas", "pyarrow", "scipy")
_FOR_THE_CHECK = ("dask-cuda", "hypothesis", "numba-cuda", "pytest", "pytest-xdist")


def download(folder, python, machine, image_has):
    """The pinned wheels of all that the check imports, less what the image has."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    # pip matches a platform's name exactly. glibc 2.35 is Ubuntu 22.04's.
    systems = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 36))]
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--dest", scratch, "--only-binary=:all:", "--python-version", python]
        options += [f"--platform={system}_{machine}" for system in systems]
        needs = ["-c", ROOT / "constraints.txt", *project["dependencies"], *_FOR_THE_CHECK]
        subprocess.run(
            [sys.executable, "-m", "pip", "download", "-q", *options, *needs], check=True
        )
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in folder.glob("*.whl"):  # Two versions of one would stop the install.
            earlier.unlink()
        for wheel in Path(scratch).glob("*.whl"):
            if _plain(wheel.name.partition("-")[0]) not in map(_plain, image_has):
                shutil.move(wheel, folder)
    sizes = [wheel.stat().st_size for wheel in folder.glob("*.whl")]
    print(f"{len(sizes)} wheels for Python {python}, {sum(sizes) / 2**20:.0f} MiB, in {folder}")


def _plain(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def layer_over_this_python(folder):
    """An environment that sees the checkout, and this Python's packages after its own."""
    venv.create(folder, symlinks=True)
    # `--system-site-packages` would miss them where the image's Python is itself an environment.
    beneath = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
    lines = [str(ROOT), *(f"import site; site.addsitedir({path!r})" for path in beneath)]
    packages = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    Path(packages, "image.pth").write_text("\n".join(lines))
    # cuda.pathfinder looks for NVIDIA's libraries only in an environment's own folder.
    if libraries := [found for path in beneath for found in Path(path).glob("nvidia")]:
        Path(packages, "nvidia").symlink_to(libraries[0])
    return folder / "bin" / "python"


def install_command(python, wheels):
    options = "--isolated install -q --no-index --no-deps --ignore-installed --no-compile"
    return [python, "-m", "pip", "--disable-pip-version-check", *options.split(), *wheels]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default="3.12", help="the image's version of Python")
    parser.add_argument("--machine", default="x86_64", choices=("x86_64", "aarch64"))
    parser.add_argument("--image-has", nargs="*", default=IMAGE_HAS, metavar="PACKAGE")
    download(**vars(parser.parse_args()))
