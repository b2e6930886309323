import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import DESK, dialogue

from chai_hf.data.service_log import ServiceLog, dialogue_id, is_service_log, read_service_log

REPLY = {"role": "seller", "type": "message", "content": "$90?", "price": 90.0}


@pytest.fixture
def log(tmp_path):
    with closing(ServiceLog(tmp_path / "my log?.db")) as opened:
        yield opened


def add(log, *dialogues):
    log.add_replies((item, REPLY | {"score": 1.0}) for item in dialogues)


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
    assert count(log.path) == 3
    both = {"format_version": 1, "listing": DESK}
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


def test_a_newer_or_cut_off_log_is_refused(log):
    add(log, dialogue("80?"))
    log.close()
    sql(log.path, "PRAGMA user_version = 2")
    for opener in (ServiceLog, read_service_log):
        with pytest.raises(ValueError, match="format is 2.*upgrade"):
            opener(log.path)
    os.truncate(log.path, 5000)
    assert is_service_log(log.path)
    with pytest.raises(ValueError, match="copy it again"):
        read_service_log(log.path)


def test_format_1_is_read_and_written_to(tmp_path):
    path = tmp_path / "log.db"
    sql(path, Path(__file__).with_name("service_log_1.sql").read_text())
    sent = {"id": "a1", "listing": {"title": "Lamp", "price": 100}, "messages": [{"role": "buyer", "content": "80?"}]}
    stored = sent | {"format_version": 1, "messages": [*sent["messages"], REPLY], "outcome": "deal", "sold_price": 90}
    assert is_service_log(path) and read_service_log(path) == [stored]
    with closing(ServiceLog(path)) as log:
        add(log, sent, dialogue("70?"))
    assert count(path) == 2 and read_service_log(path)[0] == stored
