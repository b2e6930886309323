import argparse
import csv
import gzip
import json
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas
import pytest
from logs import CHAT, WORDS, as_csv, load, results, table, words

from chai_hf.data.load import read_dialogues
from chai_hf.data.options import add_reading_flags, reading_arguments

CASES = Path(__file__).parent / "exports"
MARKET = list(csv.DictReader((CASES / "marketplace.csv").read_text(encoding="utf-8").splitlines(keepends=True)))
OF_LISTINGS = ("listing_title", "listing_description", "listing_price", "currency")


@pytest.fixture(scope="module")
def market():
    return read_dialogues(CASES / "marketplace.csv")[0]


def flags(*argv):
    parser = argparse.ArgumentParser()
    add_reading_flags(parser)
    return reading_arguments(parser.parse_args(argv))


@pytest.mark.parametrize("name", ["us_times", "epoch_times", "dotted_dates", "one_time_missing"])
def test_logs_that_run_newest_first(name):
    (row,), report = read_dialogues(CASES / f"{name}.csv")
    assert (words(row), row["sold_price"]) == (WORDS, 150) and not report.doubts


@pytest.mark.parametrize(
    "name, price, turns", [("declined_then_sold", 160, 4), ("private_note", 165, 3), ("accept_other_price", 170, 2)]
)
def test_sold_prices(name, price, turns):
    (row,), _ = read_dialogues(CASES / f"{name}.csv")
    assert (row["sold_price"], len(row["messages"])) == (price, turns)


def test_quoted_lines_set_no_price():
    (row,), report = read_dialogues(CASES / "email_quote.csv")
    assert (words(row)[2:], row["sold_price"]) == (["I can pay 150.", "Ok, deal."], 150)
    assert "quoted lines" in report.format()


@pytest.mark.parametrize("name, turns", [("rounded_message_ids", 5), ("rounded_chat_ids", 4)])
def test_rounded_ids_lose_no_turn_and_are_warned_of(name, turns):
    (row,), report = read_dialogues(CASES / f"{name}.csv")
    written = csv.DictReader((CASES / f"{name}.csv").read_text().splitlines())
    assert words(row) == [turn["content"] for turn in written] and len(words(row)) == turns
    assert "a spreadsheet rounded the ids" in report.doubt_lines()[0]


def test_long_ids_that_are_whole_still_find_repeats(tmp_path):
    ids = [1582917533873850000, 1582917533873850017, 1582917533873850017]
    turns = [(name, *turn) for name, turn in zip(ids, [CHAT[0], CHAT[1], CHAT[1]], strict=True)]
    (row,), report = load(tmp_path, table("message_id,role,content", turns))
    assert words(row) == WORDS[:2] and not report.doubts


def test_two_prices_in_a_cell_are_a_fault():
    rows, report = read_dialogues(CASES / "two_prices.csv")
    assert not rows and "row 2, column 'list_price': cannot read '$180$220'" in report.fault_lines()[0]


@pytest.mark.parametrize(
    "name, prices", [("yen_yuan", [(18_000, "JPY"), (180, "CNY")]), ("swiss", [(1250, "CHF"), (1250, "CHF")])]
)
def test_prices_as_other_countries_write_them(name, prices):
    rows, _ = read_dialogues(CASES / f"{name}.csv", strict=True)
    assert [(row["listing"]["price"], row["listing"]["currency"]) for row in rows] == prices


def test_a_total_under_an_id_column():
    (row,), report = read_dialogues(CASES / "total_row.csv", strict=True)
    assert (len(row["messages"]), row["sold_price"]) == (5, 82) and "totals or remarks: row 7" in report.summary()


@pytest.mark.parametrize("label", ["Total", "Grand total:", "L29 Total", ""])
@pytest.mark.parametrize("column", ["other", "listing_id", "role", "content"])
def test_a_total_under_any_column(tmp_path, column, label):
    turns = [{"other": "x", "listing_id": "L29"} | turn for turn in table("role,content", CHAT, sold_price=150)]
    total = {"sold_price": 600, "list_price": 720}
    records = [{column: None} | turn for turn in turns] + [{column: label} | total]
    (row,), _ = load(tmp_path, records, strict=True)
    assert (words(row), row["sold_price"]) == (WORDS, 150)


def test_excels_line_ends_and_far_formatted_cells(tmp_path):
    book = openpyxl.Workbook()
    records = table("role,content", [("buyer", "Hi_x000D_\n120?"), ("seller", "No_x000D_")])
    for cells in [records[0], *(record.values() for record in records)]:
        book.active.append(list(cells))
    book.active["XFD1"].font = book.active["XFD50000"].font = openpyxl.styles.Font(bold=True)
    book.active["Z3"] = "a remark beside the table"
    book.save(tmp_path / "chats.xlsx")
    for (row,), _ in (read_dialogues(tmp_path / "chats.xlsx", strict=True), load(tmp_path, records)):
        assert words(row) == ["Hi\n120?", "No"]


def test_another_programs_database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE messages (body)")
    with pytest.raises(ValueError, match="SQLite database is no log of `chai-hf serve`; export"):
        read_dialogues(tmp_path / "shop.db")


def test_the_marketplace():
    rows, report = read_dialogues(CASES / "marketplace.csv", strict=True)
    prices = [row["sold_price"] for row in rows if row["outcome"] == "deal"]
    assert (len(rows), len(prices), sum(prices)) == (60, 31, 34_969)
    expired = {row["conversation_id"] for row in MARKET if row["conversation_status"] == "expired"}
    assert {row["outcome"] for row in rows if row["id"] in expired} == {"no_deal"}
    assert not report.doubts
    for line in (
        "conversation_id as dialogue_id",
        "Columns ignored: sender_id",
        "text as message",
        "expired as no_deal",
    ):
        assert line in report.format()


def test_gzip_a_frame_and_json_lines(tmp_path, market):
    (tmp_path / "chats.csv.gz").write_bytes(gzip.compress(as_csv(MARKET).encode()))
    (tmp_path / "chats.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, MARKET)).encode()))
    frame = pandas.read_csv(CASES / "marketplace.csv", parse_dates=["created_at"])
    for source in (tmp_path / "chats.csv.gz", tmp_path / "chats.jsonl.gz", frame, frame.set_index("conversation_id")):
        assert read_dialogues(source)[0] == market


def test_json_as_an_api_gives_it(tmp_path, market):
    (tmp_path / "page.json").write_text(json.dumps({"count": len(MARKET), "messages": MARKET}))
    assert read_dialogues(tmp_path / "page.json")[0] == market
    tickets = [
        {
            "ticket_id": name,
            "listing": {"name": "Oak desk", "asking_price": "$180", "reserve_price": 140},
            "status": "won",
            "final_price": 150,
            "comments": [{"id": at, "from": role, "body": text} for at, (role, text) in enumerate(CHAT)][::-1],
        }
        for name in ("T1", "T2")
    ]
    (tmp_path / "tickets.json").write_text(json.dumps({"tickets": tickets}))
    row = read_dialogues(tmp_path / "tickets.json", strict=True)[0][1]
    assert (row["id"], words(row), row["sold_price"], row["listing"]["floor"]) == ("T2", WORDS, 150, 140)


def test_json_with_the_listing_beside_the_messages():
    record = {"item": "Oak desk", "price": "$180", "reserve_price": "$140", "notes": "Slow to answer"}
    (row,), _ = read_dialogues([record | {"messages": [{"role": "buyer", "content": "Hi"}]}], strict=True)
    assert [row["listing"][key] for key in ("price", "floor", "notes")] == [180, 140, []]


def test_json_chats_with_a_file_of_listings():
    messages = [{"role": role, "content": text} for role, text in CHAT]
    chats = [{"listing_id": 7, "messages": messages}, {"listing": {"id": 7}, "messages": messages}]
    rows, _ = read_dialogues(chats, listings=[{"id": 7, "title": "Oak desk", "price": 180}])
    assert [row["listing"]["price"] for row in rows] == [180, 180]


def test_newest_first_throughout(tmp_path, market):
    assert load(tmp_path, MARKET[::-1])[0][::-1] == market


def test_files_that_overlap_and_cut_a_chat_in_two(tmp_path, market):
    for name, rows in (("march.csv", MARKET[:205]), ("april.csv", MARKET[200:])):
        (tmp_path / name).write_bytes(as_csv(rows).encode())
    assert read_dialogues([tmp_path / "march.csv", tmp_path / "april.csv"])[0] == market


def test_files_that_use_one_id_for_different_chats(tmp_path):
    for title in ("Desk", "Lamp"):
        (tmp_path / f"{title}.csv").write_text(as_csv(table("role,content", CHAT, title=title)))
    rows, _ = read_dialogues([tmp_path / "Desk.csv", tmp_path / "Lamp.csv"])
    assert [(row["id"], words(row)) for row in rows] == [("a1", WORDS), ("a1#2", WORDS)]


def test_a_second_file_of_listings(tmp_path, market):
    listings = {
        row["listing_id"]: dict(
            zip(
                ("id", "name", "description", "price", "currency"),
                [row["listing_id"], *map(row.get, OF_LISTINGS)],
                strict=True,
            )
        )
        for row in MARKET
    }
    chats = [{name: cell for name, cell in row.items() if name not in OF_LISTINGS} for row in MARKET]
    (tmp_path / "listings.csv").write_bytes(as_csv(list(listings.values())).encode())
    assert load(tmp_path, chats, listings=tmp_path / "listings.csv")[0] == market
    with pytest.raises(ValueError, match="no 'title' or 'list_price' column.*--listings"):
        load(tmp_path, chats, **flags())
    del listings["L0"]
    rows, report = load(tmp_path, chats, listings=pandas.DataFrame(listings.values()))
    assert rows == [
        row for row in market if row["id"] not in {c["conversation_id"] for c in chats if c["listing_id"] == "L0"}
    ]
    assert "row 2" in report.fault_lines()[0] and "no listing_id 'L0'" in report.fault_lines()[0]


def test_a_workbook_with_a_sheet_of_listings(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Export of 4 March"], [], ["Chat ID", "Item ID", "From", "Text", "Sent"]):
        book.active.append(row)
    for minute, turn in reversed(list(enumerate(CHAT))):
        book.active.append([7, 12, *turn, datetime(2026, 3, 4, 10, minute)])
    items = book.create_sheet("Items")
    for row in (["ID", "Title", "Price", "Reserve price"], [12, "Oak desk", 180, 140.5]):
        items.append(row)
    book.save(tmp_path / "shop.xlsx")
    (row,), _ = read_dialogues(tmp_path / "shop.xlsx", listings=tmp_path / "shop.xlsx")
    assert (row["id"], words(row), row["listing"]["floor"]) == ("7", WORDS, 140.5)


@pytest.mark.parametrize("name, message", [("a.xlsx", "not a whole .xlsx"), ("a.csv.gz", "not a whole gzip")])
def test_cut_off_files(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"PK\x03\x04" if "xlsx" in name else gzip.compress(b"x" * 99)[:-9])
    with pytest.raises(ValueError, match=message):
        read_dialogues(tmp_path / name)


def test_two_headers_for_one_column_that_agree(tmp_path):
    assert words(load(tmp_path, table("role,text,body,message", [("buyer", "Hi", "", "Hi")]))[0][0]) == ["Hi"]


def test_an_id_beside_a_ticket_id_and_a_reserve_price(tmp_path):
    rows = table("id,role,content", [(at, *turn) for at, turn in enumerate(CHAT)], dialogue_id=None, reserve_price=140)
    (row,), report = load(tmp_path, [row | {"ticket_id": "T1"} for row in rows])
    assert (row["id"], words(row), row["listing"]["floor"]) == ("T1", WORDS, 140)
    assert "reserve_price as floor, id as message_id" in report.format()
    with pytest.raises(ValueError, match="each message would be a dialogue.*--columns"):
        load(tmp_path, [row | {"Vorgang": "T1"} for row in rows], **flags())


def test_roles_from_the_ids_of_sender_and_seller(tmp_path):
    rows = table("sender_id,content", [(51, "120?"), (7, "165")], seller_id=7)
    assert [turn["role"] for turn in load(tmp_path, rows)[0][0]["messages"]] == ["buyer", "seller"]


def test_a_stray_quote_costs_only_its_dialogue(tmp_path):
    lines = ["dialogue_id,title,list_price,role,content", 'a,Desk,180,buyer,"Hi', "b,Lamp,40,buyer,Hi"]
    (tmp_path / "a.csv").write_text("\n".join([*lines, 'c,TV,90,buyer,"27" wide?', 'd,Rug,30,buyer,"Hi,\nthere"']))
    rows, report = read_dialogues(tmp_path / "a.csv")
    assert [row["id"] for row in rows] == ["b", "d"]
    assert report.fault_lines()[0].startswith("row 2, row 4: a quoted cell does not close")


def test_notes_pace_and_availability(tmp_path):
    rows = table("role,content", CHAT, listing_notes="Cash only.", pace="patient", listing_available="no")
    listing = load(tmp_path, rows)[0][0]["listing"]
    assert (listing["notes"], listing["pace"], listing["available"]) == (["Cash only."], 0.6, False)


GERMAN = table(
    "Wer,Art,Betrag,Nachricht",
    [("Sam", "Gebot", 150), ("Ich", "Memo", "", "bis 130"), ("Ich", "Zusage")],
    dialogue_id=None,
    title=None,
    list_price=None,
    Vorgang="v1",
    Artikel="Tisch",
    Preis=180,
    Stand="verkauft",
    price="x",
)
MAPS = {
    "columns": {"Vorgang": "dialogue_id", "Artikel": "title", "Preis": "list_price", "Stand": "outcome"}
    | {"Wer": "role", "Art": "type", "Betrag": "price", "Nachricht": "content", "price": "ignore"},
    "roles": {"Ich": "seller", "*": "buyer"},
    "types": {"Gebot": "offer", "Zusage": "accept", "Memo": "note"},
    "outcomes": {"verkauft": "sold"},
}


def test_any_column_or_word_can_be_mapped_by_arguments_or_flags(tmp_path):
    rows, report = load(tmp_path, GERMAN, **MAPS, strict=True)
    assert results(rows) == [150] and "Sam as buyer, Ich as seller" in report.format()
    argv = [word for name, pairs in MAPS.items() for word in (f"--{name}", *map("=".join, pairs.items()))]
    assert load(tmp_path, GERMAN, **flags(*argv))[0] == rows


def test_flags_add_to_each_other_and_to_a_config():
    parser = argparse.ArgumentParser()
    add_reading_flags(parser)
    parser.set_defaults(roles={"Sam": "seller"})
    assert parser.parse_args(["--roles", "a=buyer", "--roles", "b=note"]).roles == ["Sam=seller", "a=buyer", "b=note"]


@pytest.mark.parametrize(
    "argv, message",
    [
        (["--columns", "Txet=content"], "--columns: no column is called 'Txet'"),
        (["--columns", "content"], "--columns: 'content' is no pair"),
        (["--roles", "Sam=boss"], "--roles: 'Sam' cannot mean 'boss'.*seller"),
        (["--decimal", ";"], "--decimal: must be"),
        (["--encoding", "klingon"], "--encoding: 'klingon' is unknown"),
        (["--listings", "nowhere.csv"], "--listings: no such file"),
    ],
)
def test_an_error_names_the_flag(tmp_path, argv, message):
    with pytest.raises((ValueError, OSError), match=message):
        load(tmp_path, table("role,content", CHAT), **flags(*argv))


def test_every_fault_is_listed_and_the_rest_is_kept(tmp_path):
    rows = table(
        "dialogue_id,list_price,role,content,price",
        [
            *(("fine", 180, "buyer", "Hi"), ("free", "Free", "buyer", "Hi"), ("sam", 180, "Sam", "Hi")),
            *(("drop", 180, "buyer", "Hi"), ("drop", 160, "seller", "Now 160"), ("odd", 180, "buyer", "Hi", "lots")),
        ],
    )
    found, report = load(tmp_path, rows, **flags())
    assert [(row["id"], row["listing"]["price"]) for row in found] == [("fine", 180), ("drop", 180)]
    assert [line.split(":")[0] for line in sorted(report.fault_lines())] == [
        "row 3, column 'list_price'",
        "row 4, column 'role'",
        "row 6",
        "row 7, column 'price'",
    ]
    assert "--roles 'Sam=seller'" in report.format()
    with pytest.raises(ValueError, match="--strict allows no fault") as error:
        load(tmp_path, rows, **flags("--strict"))
    assert all(line in str(error.value) for line in report.fault_lines())
