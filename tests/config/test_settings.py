import pytest

from orchestrator.api.device_jobs import EVERY_FIELD
from orchestrator.config.loader import load_settings
from orchestrator.config.stepped_lists import expand_steps
from orchestrator.errors import InputError
from orchestrator.searches.settings import SearchSettings
from orchestrator.units import parse_count


@pytest.mark.parametrize("written", ["10000000", "10_000_000", "1e7", "10M", "0.01b", 1e7])
def test_counts(written):
    assert parse_count(written) == 10_000_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_win_over_a_config_however_it_was_saved(tmp_path, encoding):
    text = 'bots = "1k"\r\nfee = "0.2%"\r\nseed = 3\r\ndata = "a.csv"\r\nstart = 2024-02-01\r\n'
    (tmp_path / "job.toml").write_bytes(text.encode(encoding))
    settings = load_settings(SearchSettings, tmp_path / "job.toml", {"seed": "4"})
    assert (settings.bots, settings.fee.value, settings.seed, settings.top) == (1000, 0.002, 4, 10)
    assert (settings.data, settings.start) == (str(tmp_path / "a.csv"), "2024-02-01")


def test_settings_survive_being_written():
    settings = SearchSettings.checked({"bots": 1, "space": EVERY_FIELD, "weights": {"win_rate": 2}})
    assert SearchSettings.checked(settings.written()) == settings
    assert settings.objective_weights.win_rate == sum(settings.objective_weights) == 2


def test_the_holdout_is_floored_without_float_error():
    assert SearchSettings.checked({"bots": 1, "holdout": "29%"}).held_out(100) == 29
    assert SearchSettings.checked({"bots": 1}).held_out(9) == 1


def test_ranges_include_both_ends_without_drift():
    assert expand_steps({"from": 0.1, "to": 0.4, "step": 0.1}) == [0.1, 0.2, 0.3, 0.4]
    assert expand_steps({"from": "-0.3%", "to": "-0.5%", "step": "-0.1%"})[-1] == "-0.5%"
    for step, words in ((0, "never reaches"), ("1%", "same unit"), (1e-9, "a list may have")):
        with pytest.raises(InputError, match=words):
            expand_steps({"from": 1, "to": 2, "step": step})
