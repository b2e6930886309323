import json
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support import DESK, ROOT, dialogue, offer

from chai_hf.app.cli import main
from chai_hf.data.load import read_dialogues
from chai_hf.data.service_log import ServiceLog, dialogue_id, is_service_log, read_service_log

REPLY = {"role": "seller", "type": "message", "content": "$90?", "price": 90.0}
FORMAT_1 = ROOT / "tests/stored/2/service_log.db"
in_a_file = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture
def log(location):
    with closing(ServiceLog(location)) as opened:
        yield opened


def add(log, *dialogues, **reply):
    log.add_replies((item, REPLY | {"score": 1.0} | reply) for item in dialogues)


def results(log):
    rows, report = read_dialogues(log.path)
    return [(row["listing"]["title"], len(row["messages"]), row["outcome"]) for row in rows], " ".join(report.notes)


def sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def count(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT count(*) FROM replies").fetchone()[0]


def test_the_latest_messages_stand_and_a_late_repeat_is_stored_once(log):
    first, second = dialogue("80?") | {"id": 7}, dialogue("80?", REPLY, "85?") | {"id": "7", "format_version": "mine"}
    add(log, first, {"id": "b", "listing": DESK}, second, dict(reversed(first.items())))
    assert log.add_outcome("7", "deal", 90) and not log.add_outcome("8", "deal", 90)
    assert isinstance(log.path, str) or count(log.path) == 3
    both = {"format_version": 2, "listing": DESK}
    assert read_service_log(log.path) == [
        both | {"id": "7", "messages": [*second["messages"], REPLY], "outcome": "deal", "sold_price": 90},
        both | {"id": "b", "messages": [REPLY], "outcome": "unknown", "sold_price": None},
    ]


def test_requests_with_no_id_join_up_into_dialogues(log):
    opening, other = dialogue("Hi"), dialogue("Hi", title="Lamp")
    ann, bob = dialogue("Hi", REPLY, "80?"), dialogue("Hi", REPLY, "70?")
    add(log, opening, other, ann, bob, ann, dialogue("Hi", REPLY, "70?", REPLY, "75?") | {"id": dialogue_id(bob)})
    assert [(row["id"], len(row["messages"])) for row in read_service_log(log.path)] == [
        (dialogue_id(other), 2),
        (dialogue_id(ann), 4),
        (dialogue_id(bob), 6),
    ]
    log.add_outcome(dialogue_id(opening), "no_deal", None)
    assert read_service_log(log.path)[0]["outcome"] == "no_deal"


def test_an_id_used_again_for_another_listing_is_a_new_dialogue(log):
    desk = dialogue("80?") | {"id": "a"}
    add(log, desk)
    log.add_outcome("a", "deal", 90)
    add(log, dialogue("80?", title="Lamp") | {"id": "a"})
    found, notes = results(log)
    assert found == [("Oak desk", 2, "deal"), ("Lamp", 2, "unknown")] and "used again" in notes
    log.add_outcome("a", "no_deal", None)
    add(log, desk | {"retry": 1})
    assert results(log)[0] == [("Oak desk", 2, "deal"), ("Lamp", 2, "no_deal")]


def test_a_listing_that_is_edited_during_the_chat_is_the_same_one(log):
    add(log, dialogue("80?") | {"id": "a"}, dialogue("80?", REPLY, "85?", title="Desk", price=150) | {"id": "a"})
    assert results(log) == ([("Desk", 4, "unknown")], "")


def test_a_late_retry_with_keys_of_its_own_cuts_nothing(log):
    retry = dialogue({"role": "buyer", "content": "80?", "sent": 3}, shop="Ann's") | {"id": "a", "attempt": 2}
    add(log, dialogue("80?") | {"id": "a"}, dialogue("80?", REPLY, "85?") | {"id": "a"}, retry)
    assert results(log)[0] == [("Oak desk", 4, "unknown")]


def test_a_closed_chat_is_no_deal_until_the_buyer_comes_back(log):
    add(log, dialogue("Bye") | {"id": "a"}, status="closed")
    assert results(log)[0] == [("Oak desk", 2, "no_deal")]
    add(log, dialogue("Bye", REPLY, "85?") | {"id": "a"}, status="open")
    assert results(log)[0] == [("Oak desk", 4, "unknown")]


def test_an_agreement_sets_an_earlier_no_deal_aside_with_a_warning(log):
    add(log, dialogue("80?") | {"id": "a"})
    log.add_outcome("a", "no_deal", None)
    add(log, dialogue("80?", REPLY, "OK, 90") | {"id": "a"}, status="agreed", agreed_price=90)
    found, notes = results(log)
    assert found == [("Oak desk", 4, "unknown")] and "no_deal was set aside" in notes
    log.add_outcome("a", "no_deal", None)
    assert results(log) == ([("Oak desk", 4, "no_deal")], "")


def test_a_buyer_who_writes_on_after_the_sale_has_still_bought(log):
    sold = dialogue(offer(170), {"role": "seller", "type": "accept"}, "On my way") | {"id": "a"}
    add(log, sold, status="sold", agreed_price=170, price=None, content="See you.")
    assert [(row["outcome"], row["sold_price"]) for row in read_dialogues(log.path)[0]] == [("deal", 170)]
    log.add_outcome("a", "no_deal", None)
    assert [(row["outcome"], row["sold_price"]) for row in read_dialogues(log.path)[0]] == [("no_deal", None)]


def test_the_first_reading_stands_and_goes_with_its_dialogue(log):
    with closing(ServiceLog(log.path)) as replica:
        assert [each.readings.setdefault("a/b/1", word) for each, word in [(log, "x"), (replica, "y")]] == ["x", "x"]
        replica.readings["a/1"] = "z"
    assert log.delete("a/b") and dict(log.readings) == {"a/1": "z"}


def test_deleting_a_chat_with_no_id_removes_its_earlier_requests(log):
    last = dialogue("Hi", REPLY, "80?")
    add(log, dialogue("Hi"), last, dialogue("Hello"))
    assert log.delete(dialogue_id(last)) and not log.delete(dialogue_id(last))
    assert [row["messages"][0]["content"] for row in read_service_log(log.path)] == ["Hello"]


def test_replicas_may_make_the_log_at_the_same_moment(location):
    def replica(number):
        with closing(ServiceLog(location)) as log:
            add(log, dialogue("80?\0\ud83d") | {"id": f"{number}\0"})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(replica, range(4)))
    assert len(read_service_log(location)) == 4


def test_an_address_is_never_shown_with_its_password(postgres, capsys):
    address = postgres.new_address()
    for command in ("check", "report"):
        assert main([command, address]) == main([command, f"{address}_absent?password=sesame"]) == 2
    assert main(["serve", "--port", "0", "--log", f"{address}_absent"]) == 2
    with closing(ServiceLog(address)) as log:
        add(log, dialogue("80?"))
    assert main(["check", address]) == 0
    shown = "".join(capsys.readouterr())
    assert "holds no log" in shown and "does not exist" in shown and "sesame" not in shown


@in_a_file
def test_a_reader_holds_up_no_write_and_the_one_file_holds_it_all(log, tmp_path):
    with closing(sqlite3.connect(log.path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM replies").fetchall()
        add(log, dialogue("80?"))
        assert is_service_log(log.path) and len(read_service_log(log.path)) == 1
    add(log, dialogue("70?"))
    assert len(read_service_log(shutil.copy(log.path, tmp_path / "copy"))) == 2


def test_other_files_are_not_logs_and_are_left_alone(tmp_path):
    (tmp_path / "chats.csv").write_text("id,role,content\n" * 100)
    sql(tmp_path / "shop.db", "CREATE TABLE orders (id)")
    for path in (tmp_path / "chats.csv", tmp_path / "shop.db"):
        before = path.read_bytes()
        with pytest.raises(ValueError, match="not a log"):
            ServiceLog(path)
        assert not is_service_log(path) and path.read_bytes() == before
    assert not is_service_log(tmp_path) and not is_service_log(tmp_path / "absent")
    assert sorted(os.listdir(tmp_path)) == ["chats.csv", "shop.db"]


@in_a_file
def test_a_newer_or_cut_off_log_is_refused(log):
    add(log, dialogue("80?"))
    log.close()
    sql(log.path, "PRAGMA user_version = 3")
    for opener in (ServiceLog, read_service_log):
        with pytest.raises(ValueError, match="format is 3.*upgrade"):
            opener(log.path)
    os.truncate(log.path, 5000)
    assert is_service_log(log.path)
    with pytest.raises(ValueError, match="copy it again"):
        read_service_log(log.path)


def test_a_log_of_format_1_is_read_as_it_is_and_migrated_whole(tmp_path):
    """The release that had format 1 wrote the file as it served, and read it as the JSON beside it."""

    def rows(table, columns):
        with closing(sqlite3.connect(path)) as db:
            return db.execute(f"SELECT {columns} FROM {table} ORDER BY time, id").fetchall()

    def held():
        return rows("replies", "number, id, digest, dialogue, reply, time"), rows("outcomes", "id, sold_price, time")

    path, expected = shutil.copy(FORMAT_1, tmp_path), json.loads(FORMAT_1.with_suffix(".json").read_text())
    expected = [row | {"format_version": 2} for row in expected]  # dialogues come out in the newest format
    expected[2] |= {"outcome": "deal", "sold_price": 180}  # that release left it to the loader to see the accept
    assert read_service_log(path) == expected and (tmp_path / FORMAT_1.name).read_bytes() == FORMAT_1.read_bytes()
    before = held()
    with closing(ServiceLog(path)) as log:
        assert held() == before and read_service_log(path) == expected
        add(log, json.loads(before[0][0][3]), dialogue("70?"))
        assert log.add_outcome("a1", "deal", 160)
    assert count(path) == len(before[0]) + 1
    assert read_service_log(path)[:-1] == [expected[0] | {"sold_price": 160}, *expected[1:]]
