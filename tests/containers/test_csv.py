import pytest

ROWS = [{"Prompt": 'a, "b";\nc', "Answer": "0042"}, {"Prompt": "None", "Answer": None}]
BODY = '"a, ""b"";\nc"|0042\r\nNone|\r\n'
BAD = "invalid-csv"


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "before", ["", "\ufeff", "sep=|\r\n", "My export\r\n\r\n", "My export|\r\n|\r\n", "By|me\r\n"]
)
def test_spreadsheet_exports(read, separator, before):
    result = read(f"{before} Prompt |Answer\r\n{BODY}|\r\n\r\n".replace("|", separator))
    first = before.count("\n") + 2
    assert (result.rows, result.lines, result.damage) == (ROWS, [first, first + 2], "")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (",q,a\n0,x,y\n", [{"q": "x", "a": "y"}]),
        (",q\n0,x\n", [{"q": "x"}]),
        ("q,a,,\nx,y,note,\n", [{"q": "x", "a": "y", "column_3": "note"}]),
        ('q, a\nx, "y, z"\n', [{"q": "x", "a": "y, z"}]),
        ("q,a\nx, y\n", [{"q": "x", "a": " y"}]),
        ("```csv\nq,a\nx,y\n```\n", [{"q": "x", "a": "y"}]),
        ("q,a\nx,y\n```\n", [{"q": "x", "a": "y"}, BAD]),
        ("q,q\nx,y\n", [{"q": "x", "q_2": "y"}]),
        ("q,a\rx,y\r", [{"q": "x", "a": "y"}]),
        ("q,a\nx,y\n\ufeffq,a\nz,w", [{"q": "x", "a": "y"}, {"q": "z", "a": "w"}]),
        ("Title;;\nq;a;n\n1,5;x, y;z\n", [{"q": "1,5", "a": "x, y", "n": "z"}]),
        ("q,a\nx,y,z\nx\nx,y\n", [BAD, BAD, {"q": "x", "a": "y"}]),
        ('q,a\nx,"open\nz,w\nv,"u"\n', [BAD, {"q": "z", "a": "w"}, {"q": "v", "a": "u"}]),
        ('q,a\nz,w\nx,"cut\nshort', [{"q": "z", "a": "w"}, BAD]),
        ('q\ta\n"Hi" she said\t5"\n', [{"q": '"Hi" she said', "a": '5"'}]),
        ("prompt\nx; y\nz; w\n", [{"prompt": "x; y"}, {"prompt": "z; w"}]),
        (
            "q,kind\nx,text\ny,question\n",
            [{"q": "x", "kind": "text"}, {"q": "y", "kind": "question"}],
        ),
        (
            "q,Label\ntrue,FALSE\nx,spam",
            [{"q": "true", "Label": False}, {"q": "x", "Label": "spam"}],
        ),
        (b"q,a\ncaf\xe9,y\nx,y\n", ["invalid-encoding", {"q": "x", "a": "y"}]),
    ],
)
def test_irregular_tables(read, text, rows):
    result = read(text)
    assert (result.rows, result.damage) == (rows, "")


def test_long_cells(read):
    cell = "line\n" * 200_000
    text = f'q,a\nx,"{cell}"\nz,w\n'
    assert read(text).rows == [{"q": "x", "a": cell}, {"q": "z", "a": "w"}]
    limited = read(text, max_row_size=1000)
    assert (limited.rows, limited.lines) == (["row-too-large", {"q": "z", "a": "w"}], [2, 200_003])
