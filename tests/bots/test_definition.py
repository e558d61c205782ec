import json

import pytest

from orchestrator.bots.definition import Bot, read_bot
from orchestrator.errors import InputError

RULE = {"long": "rsi_14 < 30", "short": "rsi_14 > 70"}
WHOLE_BOT = {
    "rules": [RULE, {"long": "close > sma_200"}, {"short": "Prévision crosses_below 0.5"}],
    "min_votes": 2,
    "take_profit": "2%",
    "stop_loss": "1.5atr",
    "trailing": True,
    "max_bars": 48,
    "exit_on_opposite": True,
    "leverage": 2.5,
    "size": "7%",
    "sizing": ["half_kelly", "drawdown_scaled"],
    "max_positions": 100,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bot.json"


def refusal(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(InputError) as error:
        read_bot(path)
    message = str(error.value)
    assert message.startswith(str(path)) and "\n" not in message
    return message


def test_defaults():
    assert Bot.checked({"rules": [RULE, RULE]}).written() == {
        "rules": [RULE, RULE],
        "min_votes": 2,
        "trailing": False,
        "exit_on_opposite": False,
        "leverage": 1,
        "size": "10%",
        "sizing": ["fixed_percent"],
        "max_positions": 1,
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(path, encoding, newline):
    path.write_text(json.dumps(WHOLE_BOT, indent=2, ensure_ascii=False), encoding, newline=newline)
    assert read_bot(path).written() == WHOLE_BOT


def test_other_ways_to_write_a_field():
    loose = {"take_profit": None, "stop_loss": "1.5 ATR", "max_bars": "none", "sizing": "kelly"}
    plain = {"stop_loss": "1.5atr", "sizing": ["kelly"]}
    assert Bot.checked({"rules": [RULE]} | loose) == Bot.checked({"rules": [RULE]} | plain)


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("rules", [], "1 to 8 rules, not 0"),
        ("rules", [RULE] * 9, "1 to 8 rules, not 9"),
        ("rules", RULE, "must be a list"),
        ("rules", ["rsi_14 < 30"], "rules[0]: must be a table"),
        ("rules", [RULE, {}], 'rules[1]: a rule needs a "long"'),
        ("rules", [{"lung": "close > 1"}], "long"),
        ("rules", [{"long": "rsi_14 = 30"}], "rules[0].long: 'rsi_14 = 30' is not a condition"),
        ("min_votes", 0, "from 1 to 8"),
        ("min_votes", 2, "min_votes is 2, but there"),
        ("take_profit", 0.5, 'like "2%" or "1.5atr"'),
        ("take_profit", "0%", "above zero"),
        ("stop_loss", "-1%", "above zero"),
        ("stop_loss", "nan%", "not a distance"),
        ("trailing", "true", "true or false, without quotes"),
        ("exit_on_opposite", 1, "true or false"),
        ("max_bars", 0, "out of range"),
        ("max_bars", 2.5, "not a whole number"),
        ("max_bars", True, "not a whole number"),
        ("leverage", 0.5, "from 1 to 125"),
        ("leverage", 126, "from 1 to 125"),
        ("leverage", "3x", "not a number"),
        ("leverage", float("nan"), "not a number"),
        ("size", 0.1, "with its unit"),
        ("size", "2atr", "not a rate"),
        ("size", "101%", "to 100%"),
        ("sizing", ["kely"], "kelly"),
        ("sizing", [], "one or more"),
        ("sizing", ["kelly", "kelly"], "each once"),
        ("max_positions", 101, "from 1 to 100"),
        ("stoploss", "1%", "stop_loss"),
    ],
)
def test_a_bad_field_is_named_with_the_way_out(path, field, value, words):
    message = refusal(path, {"rules": [RULE], field: value}).removeprefix(str(path))
    assert field in message and words in message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not valid JSON"),
        (b'{"rules": [{"long": "close > 1"},]}', "line 1"),
        (b"{}", "rules: is required"),
        (b"[]", "must be a table"),
        (b'{"size": "1%", "size": "2%"}', "'size' appears twice"),
        ('{"rules": [{"long": "é > 1"}]}'.encode("latin-1"), "save it as UTF-8"),
    ],
)
def test_a_bad_file(path, content, words):
    assert words in refusal(path, content)


def test_a_missing_file(path):
    with pytest.raises(InputError, match=r"cannot read .*bot\.json"):
        read_bot(path)
