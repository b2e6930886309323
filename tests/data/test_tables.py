import csv
import io
import json
from pathlib import Path

import pytest

from chai_hf.data.load import read_dialogues

HERE = Path(__file__).parent
CLEAN = (HERE / "chats.csv").read_text(encoding="utf-8")
EXPORT = (HERE / "chats_export.csv").read_text(encoding="cp1252")
HEADER = "dialogue_id,title,list_price,role,content"


@pytest.fixture
def read(tmp_path):
    def read(data, name="chats.csv", **options):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_dialogues(tmp_path / name, **options)[0]

    return read


@pytest.fixture
def expected():
    return read_dialogues(HERE / "chats.csv")[0]


def test_the_clean_file(expected):
    assert [(row["id"], row["outcome"], row["sold_price"]) for row in expected] == [
        ("a1", "deal", 150),
        ("a2", "no_deal", None),
        ("a3", "deal", 40),
    ]
    assert expected[1]["listing"] == {
        "title": "Café espresso machine",
        "price": 1250.5,
        "description": 'Descaled in May; comes with a "naked" portafilter.',
        "category": "",
        "currency": "€",
        "floor": None,
        "extras": [],
        "notes": [],
        "available": True,
        "pace": None,
        "after_deal": [],
        **dict.fromkeys(["id", "fees", "reserved_for", "best_bid"]),
    }
    assert expected[1]["messages"][2:4] == [
        {"role": "seller", "type": "message", "content": "Sorry, 1,100 is as far as I can go.", "price": None}
        | {"by": None},
        {"role": "buyer", "type": "offer", "content": "", "price": 649.99, "by": None},
    ]


def test_the_export_equals_the_clean_file(expected):
    rows, report = read_dialogues(HERE / "chats_export.csv")
    assert rows == expected
    assert "Windows-1252" in report.format()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings(read, expected, encoding):
    assert read(EXPORT.encode(encoding)) == expected


@pytest.mark.parametrize("separator", ";\t|")
def test_separators(read, expected, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(csv.reader(io.StringIO(CLEAN)))
    assert read(text.getvalue()) == expected
    assert read(f"sep={separator}\r\n{text.getvalue()}") == expected


def test_extra_columns_repeated_headers_and_totals(read, expected):
    header, *lines = CLEAN.splitlines()
    lines = [f"Notes,{header}", *(f"x,{line}" for line in lines), f"Notes,{header}", ",Total,,,,,,,,839.99"]
    assert read("\n".join(lines)) == expected


def test_interleaved_dialogues(read, expected):
    header, *lines = CLEAN.splitlines()
    assert read("\n".join([header, *(line for turn in range(5) for line in lines[turn::5])])) == expected


def test_turn_rows_in_json_lines(read, expected):
    assert read("\n".join(map(json.dumps, csv.DictReader(io.StringIO(CLEAN)))), "turns.jsonl") == expected


@pytest.mark.parametrize("column, late, early", [("turn", 10, 9), ("timestamp", "2024-03-02 09:00", "2024-03-01")])
def test_newest_first(read, column, late, early):
    (row,) = read(f"{HEADER},{column}\na,Desk,180,seller,Yes,{late}\na,Desk,180,buyer,Hi,{early}")
    assert [turn["content"] for turn in row["messages"]] == ["Hi", "Yes"]


def test_results_floor_and_extras_on_any_row(read):
    rows = read(
        f"{HEADER},Result,Sold for,Floor (€),Extras\n"
        "a,Desk,180,buyer,120?,pending,,140,delivery; assembly\n,,,seller,N/A,Sold,150,,\n"
        "b,Desk,180,buyer,120?,,N/A,,\nb,,,,,lost,0,,\n"
        "c,Desk,180,buyer,120?,,,,\n"
    )
    assert [(row["outcome"], row["sold_price"]) for row in rows] == [
        ("deal", 150),
        ("no_deal", None),
        ("unknown", None),
    ]
    assert rows[0]["messages"][1]["content"] == "N/A"
    assert [rows[0]["listing"][key] for key in ("floor", "extras", "currency")] == [140, ["delivery", "assembly"], "€"]


@pytest.mark.parametrize("cell", ["1.25E+03", "1,25E+03", "$1,250", "1 250,00 €", "EUR 1.250,00", '="1250"'])
def test_amounts(read, cell):
    assert read(f"{HEADER.replace(',', ';')}\na;Sofa;{cell};buyer;Hi")[0]["listing"]["price"] == 1250


def test_an_ambiguous_amount_needs_the_decimal_mark(read):
    text = f"{HEADER}\na,Sofa,1.250,buyer,Hi\n"
    with pytest.raises(ValueError, match=r"chats\.csv: row 2, column 'list_price'.*ambiguous.*decimal=','"):
        read(text)
    assert read(text, decimal=",")[0]["listing"]["price"] == 1250
    assert read(text + 'b,Lamp,"19,90",buyer,Hi')[0]["listing"]["price"] == 1250


@pytest.mark.parametrize("title, encoding", [("Диван", "cp1251"), ("Café", "mac_roman"), ("Krzesło", "cp1250")])
def test_a_code_page_is_reported_and_can_be_named(read, tmp_path, title, encoding):
    data = f"{HEADER}\na,{title},180,buyer,Hi".encode(encoding)
    assert read(data, encoding=encoding)[0]["listing"]["title"] == title
    assert "give encoding" in read_dialogues(tmp_path / "chats.csv")[1].summary()
    with pytest.raises(ValueError, match="line 2.*encoding="):
        read(data, encoding="utf-8")


@pytest.mark.parametrize("encoding", [None, "utf-8"])
@pytest.mark.parametrize(
    "title, cut", [("Desk", b"\xf0\x9f"), ("Desk", b"\xf0\x9f\x98"), ("Desk", b"\xed\xa0\xbd"), ("Café", b"\xc3")]
)
def test_a_cut_character_spoils_only_itself(read, tmp_path, title, cut, encoding):
    (row,) = read(f"{HEADER}\na,{title},180,buyer,Hi ".encode() + cut + b"\na,,,seller,Yes", encoding=encoding)
    assert row["listing"]["title"] == title
    assert [turn["content"].rstrip("\ufffd") for turn in row["messages"]] == ["Hi ", "Yes"]
    assert "broken characters, the first on line 2" in read_dialogues(tmp_path / "chats.csv")[1].summary()


@pytest.mark.parametrize(
    "text, message",
    [
        ("just,some\nwords,here", "no header"),
        ("dialogue_id,title,role,content\na,Desk,buyer,Hi", "no 'list_price' column"),
        (f"{HEADER},Content\na,Desk,180,buyer,Hi,Ho", "both 'content' and 'Content'"),
        (f"{HEADER}\na,Desk,ask me,buyer,Hi", "row 2, column 'list_price': cannot read 'ask me'"),
        (f"Export\n\n{HEADER}\na,Desk,180,Sam,Hi", "row 4, column 'role': unknown role 'Sam'"),
        (f"{HEADER}\na,Desk,180,,Hi", "row 2: no role"),
        (f"{HEADER}\n,Desk,180,buyer,Hi", "row 2: no dialogue_id"),
        (f"{HEADER}\na,Desk,180,buyer,Hi, there", "row 2: 6 cells.*quotes"),
        (f"{HEADER},price\na,Desk,1800,buyer,Hi,\na,Desk,1800,buyer,I pay 1,100,", "row 3: 7 cells"),
        (f'{HEADER}\na,Desk,180,buyer,"Hi\na,Desk,180,seller,Ho', "row 2: a quoted cell"),
        (f"{HEADER}\na,Desk,180,buyer,Hi\na,Lamp,180,buyer,Hi", "row 3: dialogue 'a' has the title 'lamp'"),
        (f"{HEADER},outcome\na,Desk,180,buyer,Hi,sold\na,,,seller,Ho,lost", "row 3.*outcome"),
        (f"{HEADER},price\na,Desk,€180,buyer,Hi,$150", r"row 2: a price in \$"),
        (f"{HEADER}\na,A,9,buyer,Hi\nb,B,9,buyer,Hi\na,,,buyer,Hi\n,,,buyer,Hi", "row 5.*interleaved"),
        (f"{HEADER}\na,Desk,180,buyer,Hi\nthere\na,Desk,180,seller,Ho", "row 3: 'there' stands alone"),
        (f'{HEADER}\na,Desk,180,buyer,"Hi\na,Desk,180,seller,It is 27"', "row 2: a quoted cell runs on"),
        ("PK\x03\x04", "save the sheet as CSV"),
    ],
)
def test_broken_files(read, text, message):
    with pytest.raises(ValueError, match=rf"(?s)chats\.csv: .*{message}"):
        read(text, strict=True)
