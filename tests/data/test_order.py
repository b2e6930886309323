import random

import pytest
from logs import CHAT, WORDS, load, table, words

from chai_hf.data.load import read_dialogues

# Each runs from the first turn to the last, and most would be out of order if sorted as text.
TIMES = {
    "zone names": [
        "2026-03-04 09:58:00 EST",
        "2026-03-04 07:01:00 PST",
        "2026-03-04 16:02 CET",
        "2026-03-04 15:03 UTC",
    ],
    "a long zone name": [
        f"Wed Mar 04 2026 {t}:00 GMT-0500 (Eastern Standard Time)" for t in ("09:58", "10:01", "10:02", "10:03")
    ],
    "a zone in words": [f"March 4, 2026 at {t} Pacific Time" for t in ("11:58 AM", "12:01 PM", "1:02 PM", "1:03 PM")],
    "an unusual zone": [f"2026-03-04 {t} SGT" for t in ("9:58", "10:01", "10:02", "10:03")],
    "places": [
        "2026-03-04 09:58 America/New_York",
        "2026-03-04 15:01 Europe/London",
        "2026-03-04T16:02+01:00[Europe/Paris]",
        "2026-03-04 17:03 GMT+2",
    ],
    "the end of summer time": [f"2026-11-01 01:{t}" for t in ("50 EDT", "58 EDT", "02 EST", "10 EST")],
    "e-mail": [
        "Sat, 31 Jan 2026 23:58:00 +0000",
        "Sat, 31 Jan 2026 19:01:00 -0500 (EST)",
        "Sun, 1 Feb 2026 00:02:00 GMT",
        "Sun, 01 Feb 2026 01:03:00 +0100",
    ],
    "noon": ["3/4/26, 11:58 AM", "3/4/26, 12:01\u202fPM", "3/4/26, 1:02 p.m.", "3/4/26, 1:03pm"],
    "midnight": ["12/31/2025 11:58 PM", "1/1/2026 12:01 AM", "1/1/2026 1:02 AM", "1/1/2026 9:03 AM"],
    "day first": ["31/01/2026 23:58", "01/02/2026 00:01", "01/02/2026 09:02", "02/02/2026 08:03"],
    "dots": ["28.02.2026 23:58", "1.3.2026 0:01", "01.03.26, 09.02", "02.03.2026 08:03 Uhr"],
    "dots, month first": ["03.04.2026 10:00", "03.24.2026 10:01", "04.01.2026 10:02", "04.02.2026 10:03"],
    "dots, year first": ["2026.02.09 23:58", "2026.02.10 00:01", "2026.03.01 09:02", "2026.03.02 08:03"],
    "month names": ["Jan 31st, 2026 11:58pm", "1 February 2026 00:01", "01-Feb-26 09:02", "[Feb 2, 2026, 8:03:00 AM]"],
    "seconds and milliseconds": [1772618400, 1772618460000, "1772618520.000200", 1772618580000000],
    "serials": ["46085.41667", "46085,41736", "46085.41806", "46086"],
    "compact": ["20260304095800", "20260304T100100Z", "202603041002", "20260305"],
    "fractions": [
        "Sat Jan 31 23:58:00 +0000 2026",
        "2026/02/01 00:01:00 +0000",
        "2026-02-01 00:02:00,123",
        "2026-02-01 00:03:00.123456+00",
    ],
    "some with a zone": [
        "2026-03-04T10:00:00+01:00",
        "2026-03-04 10:01:00",
        "2026-03-04T09:02:00Z",
        "2026-03-04 10:03",
    ],
    "ties": ["2026-03-04 10:00", "2026-03-04 10:00", "2026-03-04 10:01", "2026-03-04 10:01"],
    "the first missing": ["", "2026-03-04 10:01", "2026-03-04 10:02", "2026-03-04 10:03"],
    "the last missing": ["2026-03-04 10:00", "2026-03-04 10:01", "2026-03-04 10:02", "NULL"],
    "no dates": ["9:58 AM", "11:01 AM", "12:02 PM", "1:03 PM"],
}
ISO = [f"2026-03-04 10:0{minute}" for minute in range(4)]


def timed(times, header="timestamp", **shared):
    return table(f"role,content,{header}", [(*turn, time) for turn, time in zip(CHAT, times, strict=True)], **shared)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("spelling", TIMES)
def test_spellings(tmp_path, spelling, step):
    (row,), report = load(tmp_path, timed(TIMES[spelling])[::step])
    assert words(row) == WORDS
    assert not report.faults
    assert not report.doubts or spelling == "some with a zone"


@pytest.mark.parametrize(
    "header",
    ["date", "sent", "Created", "ts", "Sent At (UTC)", "createdAt", "time_ms", "Date/Time", "date_utc", "inserted_at"],
)
def test_headers(tmp_path, header):
    assert words(load(tmp_path, timed(ISO, header)[::-1])[0][0]) == WORDS


def test_times_under_an_unknown_header_are_pointed_out(tmp_path):
    (row,), report = load(tmp_path, timed(ISO, "Gesendet")[::-1])
    assert "columns={'Gesendet': 'timestamp'}" in report.format()
    (row,), report = load(tmp_path, timed(ISO, "Gesendet")[::-1], columns={"Gesendet": "timestamp"})
    assert words(row) == WORDS and not report.doubts


def test_a_date_and_a_time_in_two_columns(tmp_path):
    cells = [("3/14/26", "11:58 PM"), ("3/15/26", "12:01 AM"), ("3/15/26", "9:00 AM"), ("3/16/26", "8:00 AM")]
    rows = table("role,content,Date,Time", [(*turn, *time) for turn, time in zip(CHAT, cells, strict=True)])
    assert words(load(tmp_path, rows[::-1])[0][0]) == WORDS


def test_the_time_of_the_chat_is_not_that_of_its_messages(tmp_path):
    assert words(load(tmp_path, timed(ISO, "sent", created_at=ISO[0])[::-1])[0][0]) == WORDS
    assert words(load(tmp_path, timed(ISO, "date", created_at=ISO[0])[::-1])[0][0]) == WORDS


@pytest.mark.parametrize("key", ["timestamp", "created_at", "ts", "date"])
@pytest.mark.parametrize("spelling", ["e-mail", "seconds and milliseconds", "the first missing"])
def test_json_messages(key, spelling):
    messages = [{"role": r, "content": c, key: t} for (r, c), t in zip(CHAT, TIMES[spelling], strict=True)]
    (row,), _ = read_dialogues([{"listing": {"title": "Desk", "price": 180}, "messages": messages[::-1]}])
    assert words(row) == WORDS


def test_json_times_that_are_wrapped_or_under_an_unknown_key():
    def read(key, times):
        messages = [{"role": r, "content": c, key: t} for (r, c), t in zip(CHAT, times, strict=True)]
        return read_dialogues([{"listing": {"title": "Desk", "price": 180}, "messages": messages[::-1]}])

    assert words(read("createdAt", [{"$date": time} for time in ISO])[0][0]) == WORDS
    assert "Columns ignored: zeit" in (text := read("zeit", ISO)[1].format()) and "{'zeit': 'timestamp'}" in text


def test_shuffled_rows(tmp_path):
    rows = timed(ISO)
    assert words(load(tmp_path, [rows[at] for at in (2, 0, 3, 1)])[0][0]) == WORDS


def test_a_shuffled_file_is_not_taken_for_two_clocks(tmp_path):
    turns = [(("buyer", "seller")[at % 3 > 1], f"turn {at}", f"2026-03-04 1{at}:00") for at in range(6)]
    rows = [row for at in range(60) for row in table("role,content,sent", turns[: 3 + at % 4], dialogue_id=at)]
    random.Random(0).shuffle(rows)
    found, report = load(tmp_path, rows)
    assert all(words(row) == sorted(words(row)) for row in found) and len(found) == 60


def test_a_chat_within_one_minute_runs_as_the_others_do(tmp_path):
    rows, report = load(tmp_path, (timed(ISO) + timed([ISO[0]] * 4, dialogue_id="a2"))[::-1])
    assert [words(row) for row in rows] == [WORDS, WORDS]


@pytest.mark.parametrize(
    "times, doubt",
    [
        ([ISO[0]] * 4, "newest_first=True"),
        (["yesterday", "today", "today", "just now"], "newest_first=True"),
        (["03/04/2026 10:00", "03/04/2026 10:01", "04/03/2026 10:02", "04/03/2026 10:03"], "date_order='dmy'"),
        (["2026-03-04 15:00", "2026-03-04 10:01", "2026-03-04 15:02", "2026-03-04 10:03"], "its own clock"),
        (["2026-03-04 10:00", "2026-03-04 11:01", "2026-03-04 10:02", "2026-03-04 11:03"], "its own clock"),
        (["23:58", "23:59", "00:01", "00:02"], "no date"),
    ],
)
def test_an_order_in_doubt_is_kept_and_reported(tmp_path, times, doubt):
    (row,), report = load(tmp_path, timed(times))
    assert words(row) == WORDS
    assert doubt in report.warnings[0] and "a1 (row 2)" in report.warnings[0]


def test_a_file_sorted_by_two_clocks_is_reported(tmp_path):
    rows = timed(["2026-03-04 15:00", "2026-03-04 10:01", "2026-03-04 15:02", "2026-03-04 10:03"])
    assert "its own clock" in load(tmp_path, sorted(rows, key=lambda row: row["timestamp"]))[1].warnings[0]


def test_a_log_with_no_times_that_seems_to_run_backwards(tmp_path):
    rows = [row for name in "abc" for row in table("role,content", CHAT[::-1], dialogue_id=name)]
    assert "newest_first=True" in load(tmp_path, rows)[1].warnings[0]
    found, report = load(tmp_path, rows, newest_first=True)
    assert words(found[0]) == WORDS and not report.doubts


def test_the_order_of_day_and_month_can_be_given(tmp_path):
    rows = timed(["03/04/2026 10:00", "03/04/2026 10:01", "04/03/2026 10:02", "04/03/2026 10:03"])
    assert words(load(tmp_path, rows, date_order="dmy")[0][0]) == [*WORDS[2:], *WORDS[:2]]
