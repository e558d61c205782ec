"""Copying the example configs, and inputs to try them on, out of the installed package."""

from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.errors import InputError
from orchestrator.files import PathText, replacing, user_path
from orchestrator.tradelogs.demo import write_demo


def write_examples(folder: PathText = "examples") -> list[Path]:
    """What `orchestrator init` does. Nothing is written if that would replace a changed file."""
    folder = user_path(folder)
    configs = [
        file
        for file in files("orchestrator.configs").iterdir()
        if file.name.endswith((".toml", ".json", ".ipynb"))
    ]
    contents = {folder / file.name: file.read_bytes() for file in configs}
    with TemporaryDirectory() as scratch:
        contents |= {folder / path.name: path.read_bytes() for path in write_demo(Path(scratch))}
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder")
    for path, content in contents.items():
        if path.exists() and (path.is_dir() or path.read_bytes() != content):
            raise InputError(f"{path} exists and differs from the example; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        with replacing(path) as partial:
            partial.write_bytes(content)
    return sorted(contents)
