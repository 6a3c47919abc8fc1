import pytest

from rpca_cli.core.errors import InputError
from rpca_cli.tables.weights import read_frame_weights

FRAMES = ["a.png", "day/b.png", "=c.png"]


@pytest.fixture
def weigh(tmp_path):
    def read(text, frames=FRAMES, encoding="utf-8", **options):
        (tmp_path / "w.csv").write_bytes(text.encode(encoding))
        return read_frame_weights(tmp_path / "w.csv", frames, **options).tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "frame,weight\na.png,0.5\nday/b.png,1250",
        "\ufeffFrame;Weight\r\na.png;0,5\r\nday/b.png;1.250\r\n;\r\n",
        "sep=;\nframe;weight\na.png;,5\nday\\b.png;1\u202f250,00\n",
        'frame,weight\ra.png,"0,5"\rday/b.png,"1.250,0"\r',
        'frame,weight\n"a.png",50%\nday/b.png,"1,250.0"\n./=c.png,1\n',
        "Weights, by Ana\n\nnote\t Weight \tframe\nx\t5E-01\tA.PNG\n\t1'250\tday/b\n",
        "# typicality\nframe, weight,,\na.png, 0.5,,\n# unsure\nday/b.png, 1250,,\na.png,0.5\n",
        "a.png,0.5\nday/b.png,1250\n",
        "Bild;Gewicht\na.png;0,5\nday/b.png;1250\n",
        "frame;weight\na.png;٠٫٥\nday/b.png;١٬٢٥٠\n",
    ],
)
def test_any_locale_reads_like_a_clean_table(weigh, text):
    assert weigh(text) == [0.5, 1250, 1]


@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize(
    "name, encoding",
    [
        ("año", "cp1252"),
        ("été", "mac_roman"),
        ("кадр", "cp1251"),
        ("zdjęcie", "cp1250"),
        ("画像", "cp932"),
        ("カメラ", "cp932"),
        ("照片", "gbk"),
        ("사진", "cp949"),
        ("año", "utf-16"),
        ("画像 §¶", "utf-8"),
    ],
)
def test_any_code_page(weigh, name, encoding, rows):
    frames = [f"{name}{i}.png" for i in range(rows)]
    text = "frame;weight\r\n" + "".join(f"{frame};{i},5\r\n" for i, frame in enumerate(frames))
    assert weigh(text, frames, encoding) == [i + 0.5 for i in range(rows)]


def test_a_stacks_frames_go_by_index(weigh):
    assert weigh("frame,weight\n0,2\n1.0,3\n000002,4\n", ["0", "1", "2"]) == [2, 3, 4]


def test_frames_that_were_thinned_out_may_be_listed(weigh):
    assert weigh("frame,weight\nx.png,2\na.png,3\n", left_out=["x.png"]) == [3, 1, 1]


@pytest.mark.parametrize(
    "rows, message",
    [
        ("a.png,1\n\nday/b.png,-2", "line 4.*negative"),
        ("a.png,1\nz.png,2", "line 3.*no frame is called 'z.png'"),
        ("a.png,heavy", "line 2.*not a number"),
        ("a.png,", "line 2.*not a number"),
        ("a.png,nan", "line 2.*not a number"),
        ("a.png,1.2.3", "line 2.*not a number"),
        ("a.png,1e999", "line 2.*too large"),
        ("a.png,0,5", "line 2.*more cells"),
        ('a.png,"1,250"', "line 2.*decimals or thousands"),
        ("a.png,1\na.png,2", "line 3.*line 2"),
        ("a.png,0\nday/b.png,0\n=c.png,0", "every frame the weight 0"),
    ],
)
def test_faults_name_their_line(weigh, rows, message):
    with pytest.raises(InputError, match=f"w.csv.*{message}"):
        weigh(f"frame,weight\n{rows}\n")


@pytest.mark.parametrize("text, message", [("", "frame,weight"), ("PK\3\4", "save it from the spreadsheet")])
def test_what_is_no_table_is_refused(weigh, text, message):
    with pytest.raises(InputError, match=message):
        weigh(text)
