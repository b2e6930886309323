"""No test case is a near copy of a row that the reader learns from."""

import json
import re
from collections import Counter, defaultdict

from support import ROOT

from chai_hf.training.reader.examples import read_examples, unmark

SHORTEST, ALIKE = 5, 0.75
"""A shorter message, such as "ok deal", has few ways to be written. Two are alike if they share so many words."""


def word_set(text):
    return frozenset(re.findall(r"[^\W\d_]+|0", re.sub(r"\d[\d.,]*", "0", text.lower().replace("'", ""))))


def near_copies(cases, rows):
    holding = defaultdict(list)
    for row in rows:
        for word in word_set(row):
            holding[word].append(row)
    for case in cases:
        own = word_set(case)
        shared = Counter(row for word in own for row in holding[word]) if len(own) >= SHORTEST else {}
        for row, count in shared.items():
            if count >= ALIKE * len(own) and count >= ALIKE * len(own | word_set(row)):
                yield case, row


def case_texts(paths):
    for case in (json.loads(line) for path in paths for line in path.read_text("utf-8").splitlines()):
        if "messages" in case and "expect" in case:
            yield case["messages"][-1].get("content") or ""
        elif "bid" in case:
            yield case["text"]


def test_a_near_copy_is_found():
    rows = ["would you take 90 for it mate", "would you post it to me"]
    assert list(near_copies(["Would you take $1,200 for it?"], rows)) == [("Would you take $1,200 for it?", rows[0])]


def test_no_case_is_a_near_copy_of_a_training_row():
    rows = {unmark(row.text)[0] for row in read_examples([ROOT / "recipes/reader"])[0]}
    cases = set(case_texts((ROOT / "tests/cases").glob("*.jsonl")))
    assert len(cases) > 500 and not list(near_copies(cases, rows))
