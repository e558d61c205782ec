import shutil

import pytest

from tests.format.stored import FOLDER


@pytest.fixture
def run(name, tmp_path):
    """A copy of the stored run of that name."""
    return shutil.copytree(FOLDER / name, tmp_path / "run")
