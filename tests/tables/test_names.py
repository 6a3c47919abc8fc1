import pytest

from rpca_cli.core.errors import UsageError
from rpca_cli.tables.names import read_names

NAMES = {"lièvre": "hare", "red fox": "red fox"}


@pytest.mark.parametrize(
    "typed", ["lièvre=hare,red fox", " lièvre = hare ;red  fox; Red Fox;", "lièvre=hare\nred fox"]
)
def test_names_as_they_are_typed(typed):
    assert read_names(typed) == NAMES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "# ours\r\nlièvre=hare\r\n\r\nred fox",
        "Our list\n\nEnglish;Kind;Seen\nhare;lièvre;often\n;red fox\n",
        '"lièvre"\thare\nred fox\n',
    ],
)
def test_names_as_they_are_saved(text, encoding, tmp_path):
    (tmp_path / "names.txt").write_bytes(text.encode(encoding))
    assert read_names(str(tmp_path / "names.txt")) == NAMES


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("missing.txt", "does not exist"),
        ("a=b=c", "give each kind a line"),
        ("=fox", "give each kind a line"),
        ("cat=lynx,Cat=wildcat", "two meanings"),
        ("x" * 101, "no name for a kind"),
        (",".join(map(str, range(501))), "over 500"),
    ],
)
def test_what_is_unclear_is_refused(typed, cause):
    with pytest.raises(UsageError, match=cause):
        read_names(typed)
