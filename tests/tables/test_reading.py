import pytest

from rpca_cli.core.errors import InputError
from rpca_cli.tables.numbers import read_numbers
from rpca_cli.tables.reading import read_table


def test_columns_are_found_under_a_title_however_they_are_spelt(tmp_path):
    text = "Site, 2025\r\n\r\nNote;Clock Offset;CAMERA;Latitude\r\n;+1h; north ;46,512\r\n;;\r\n;;south\r\n"
    (tmp_path / "t.csv").write_text(text, encoding="utf-16")
    table = read_table(tmp_path / "t.csv", ["camera"], ["clock_offset", "latitude", "end"])
    cells = [(row.line, row["camera"], row["clock_offset"], row["end"]) for row in table.rows]
    assert cells == [(4, "north", "+1h", ""), (6, "south", "", "")]
    assert table.columns == ["camera", "clock_offset", "latitude"]
    assert read_numbers(table, "latitude", under_a_thousand=True) == [46.512, None]
    with pytest.raises(InputError, match="columns camera, start and end"):
        read_table(tmp_path / "t.csv", ["camera", "start", "end"])
