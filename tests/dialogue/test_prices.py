import json
from pathlib import Path

import pytest

from chai_hf.dialogue.prices import read_price

CASES = [json.loads(line) for line in Path(__file__).with_name("prices.jsonl").read_text("utf-8").splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["text"])
def test_reads_the_labelled_cases(case):
    assert read_price(case["text"], case["list_price"], case["list_price"]) == case["bid"]
