import csv

import pytest

from orchestrator.errors import InputError
from orchestrator.reports.spreadsheets import write_csv, write_rows


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-1+cmd()", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\uff1d1"]
)
def test_a_formula_stays_text_in_headers_and_cells(tmp_path, text):
    write_csv(tmp_path / "a.csv", [{text: text}])
    assert read(tmp_path / "a.csv") == [[f"'{text}"], [f"'{text}"]]


def test_numbers_and_harmless_text_are_left_alone(tmp_path):
    row = {"a": -0.1 - 0.2, "b": -3, "c": "-0.4%", "d": 'x,"y"\nz', "e": float("nan"), "f": None}
    write_csv(tmp_path / "a.csv", [row, {"g": 1}])
    assert read(tmp_path / "a.csv") == [
        list("abcdefg"),
        ["-0.30000000000000004", "-3", "-0.4%", 'x,"y"\nz', "", "", ""],
        [*[""] * 6, "1"],
    ]


def test_a_file_without_rows_keeps_its_headers(tmp_path):
    write_csv(tmp_path / "a.csv", [], ["side", "pnl"])
    assert read(tmp_path / "a.csv") == [["side", "pnl"]]


def test_a_failure_leaves_the_old_file_whole(tmp_path):
    def rows():
        yield [1]
        raise OSError(28, "No space left on device")

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(InputError, match=r"a\.csv: No space left"):
        write_rows(tmp_path / "a.csv", ["a"], rows())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
