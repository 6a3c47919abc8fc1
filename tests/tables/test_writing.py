import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rpca_cli.core.errors import InputError
from rpca_cli.tables.reading import read_written
from rpca_cli.tables.writing import TableWriter, encode_rows


def read_table(path, columns):
    return read_written(path, columns).rows


NAMES = st.lists(st.sampled_from("a.,;\"'\\ \t\r\n=-é写ع🦌\ufeff\u2028"), min_size=1).map("".join)


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@a", "\ta", " =a"])
def test_a_name_never_starts_as_a_formula(name):
    assert encode_rows([[name, 1]]) == f"./{name},1\n".encode()


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(NAMES, max_size=4))
def test_any_name_comes_back_as_it_was(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    path.write_bytes(encode_rows([("frame", "score"), *((name, 1) for name in names)]))
    assert [row["frame"] for row in read_table(path, ["frame"])] == names


SAVED = "camera,frames,Größe\nsouth,2,große Füchse am Bach\nnorth,1,zwei Rehe\n"


@pytest.mark.parametrize(
    "content",
    [
        SAVED.encode("utf-16"),
        SAVED.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        f"Our camera traps,,\n\n{SAVED}".encode(),
        f"sep=,\n{SAVED}".encode("utf-8-sig"),
        SAVED.replace("camera", "Camera ").encode(),
        SAVED.replace(",", ", ").replace("\nnorth", "\n  \nnorth").encode(),
    ],
    ids=["UTF-16", "Windows", "title", "separator", "retyped", "spaces"],
)
def test_our_table_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "cameras.csv").write_bytes(content)
    notes = {row["camera"]: row["Größe"] for row in read_table(tmp_path / "cameras.csv", ["camera"])}
    assert notes == {"north": "zwei Rehe", "south": "große Füchse am Bach"}


def test_a_long_table_reaches_the_disk_as_it_grows(tmp_path):
    path = tmp_path / "long.csv"
    with TableWriter(path, ["frame"]) as table:
        for number in range(5000):
            table.add([[f"{number:0100d}"]])
        assert path.stat().st_size > 0
    assert [int(row["frame"]) for row in read_table(path, ["frame"])] == list(range(5000))


def test_a_table_that_a_spreadsheet_saved_is_read_and_one_without_its_column_is_named(tmp_path):
    (tmp_path / "frames.csv").write_text("frame;score\na;1\n")
    assert list(read_table(tmp_path / "frames.csv", ["frame"])) == [{"frame": "a", "score": "1"}]
    (tmp_path / "frames.csv").write_text("name,score\na,1\n")
    with pytest.raises(InputError, match=r"frames\.csv"):
        list(read_table(tmp_path / "frames.csv", ["frame"]))
