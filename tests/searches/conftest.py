import pytest

from tests.commands import write_prices


@pytest.fixture(scope="package")
def prices(tmp_path_factory):
    return write_prices(tmp_path_factory.mktemp("market") / "prices.csv")
