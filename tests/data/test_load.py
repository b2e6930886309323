import csv
import json
import logging
from pathlib import Path

import datasets
import pytest

from chai_hf.data.load import dialogue_features, load_dialogues, read_dialogues
from chai_hf.dialogue.schema import parse_dialogue
from chai_hf.reading.transcript import read_states

CHATS = Path(__file__).parent / "chats.csv"
DESK = {
    "id": "a1",
    "listing": {"title": "Oak desk", "price": 180, "floor": 0, "extras": ["delivery"], "currency": "£"},
    "messages": [{"role": "user", "content": "149.99?"}, {"role": "assistant", "content": "165", "price": 165}],
    "buyer_target": 130,
}


@pytest.fixture(scope="module")
def dataset():
    return load_dialogues([DESK, *read_dialogues(CHATS)[0]])


def test_rows(dataset):
    assert dataset.features == dialogue_features()
    assert dataset[0] == {
        "id": "a1",
        "listing": DESK["listing"]
        | {"description": "", "category": "", "notes": [], "after_deal": [], "available": True}
        | dict.fromkeys(["pace", "id", "fees", "reserved_for", "best_bid"]),
        "messages": [
            {"role": "buyer", "type": "message", "content": "149.99?", "price": None, "by": None},
            {"role": "seller", "type": "message", "content": "165", "price": 165, "by": None},
        ],
        "outcome": "unknown",
        "sold_price": None,
        "buyer_target": 130,
    }


@pytest.mark.parametrize("method, name", [("to_json", "d.json"), ("to_parquet", "d.parquet"), ("save_to_disk", "d")])
def test_written_rows_load_back(dataset, tmp_path, method, name):
    getattr(dataset, method)(str(tmp_path / name))
    assert load_dialogues(tmp_path / name).to_list() == dataset.to_list()


def test_data_sets_and_their_splits(dataset):
    both = datasets.DatasetDict(train=dataset, test=dataset.select([1]))
    assert load_dialogues(dataset, split="train").to_list() == load_dialogues(both).to_list() == dataset.to_list()
    assert len(load_dialogues(both, split="test")) == 1
    with pytest.raises(ValueError, match="no split 'dev'.*'train', 'test'"):
        load_dialogues(both, split="dev")


def test_turn_rows_in_parquet(tmp_path):
    datasets.Dataset.from_list(list(csv.DictReader(CHATS.read_text("utf-8").splitlines()))).to_parquet(
        tmp_path / "turns.parquet"
    )
    assert read_dialogues(tmp_path / "turns.parquet")[0] == read_dialogues(CHATS)[0]


@pytest.mark.parametrize("document", [DESK, [DESK], {"dialogues": [DESK]}, DESK | {"format_version": 1}])
def test_json_documents(tmp_path, document):
    (tmp_path / "d.json").write_text(json.dumps(document, indent=2), encoding="utf-16")
    assert read_dialogues(tmp_path / "d.json")[0] == read_dialogues([DESK])[0]


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("d.jsonl", f"{json.dumps(DESK)}\n\n{json.dumps(DESK)[:30]}", "line 3.*not valid JSON"),
        ("d.jsonl", json.dumps(DESK | {"format_version": 3}), "line 1: format_version is '3'.*upgrade"),
        ("d.json", '{"listing": {"price": 1, "price": 2}}', "'price' has two values"),
        ("d.json", "[" * 100_000, "nested too deeply"),
        ("d.json", "", "No usable dialogues"),
        ("d.json", '{"listing": {"title": "Desk"}}', "(?s:.*)listing.price: required"),
        ("d.parquet", "PAR1", "not a whole Parquet file"),
        ("d.pkl", "", "pickles are never read"),
    ],
    ids=lambda value: value[:12],
)
def test_broken_files(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"(?s){name}: .*{message}"):
        load_dialogues(tmp_path / name, strict=True)


def test_one_line_is_logged(caplog):
    with caplog.at_level(logging.INFO, "chai_hf.data.load"):
        load_dialogues([DESK])
        load_dialogues([DESK, DESK | {"messages": []}])
    assert [(record.levelname, record.getMessage()) for record in caplog.records] == [
        ("INFO", "the list: kept 1 of 1 dialogues"),
        ("WARNING", "the list: kept 1 of 2 dialogues, dropped 1 (no turn has any content: 1)"),
    ]


@pytest.mark.parametrize("source", ["chats.csv", "lgos/chats.jsonl", "logs/march", "./a/b", "smaple", Path("a/b")])
def test_a_mistyped_path_is_not_looked_for_on_the_hub(source, monkeypatch, tmp_path):
    monkeypatch.setattr(datasets, "load_dataset", lambda *args, **kwargs: pytest.fail("asked the Hub"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    with pytest.raises(FileNotFoundError, match="no such file"):
        load_dialogues(source)


def test_a_hub_id(dataset, monkeypatch):
    def load_dataset(name, split):
        if name != "shop/chats-v1.0":
            raise FileNotFoundError("not on the Hub")
        return {"test": dataset.select([2]), None: datasets.DatasetDict(train=dataset)}[split]

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    assert load_dialogues("shop/chats-v1.0").to_list() == dataset.to_list()
    assert load_dialogues("shop/chats-v1.0", split="test")[0]["id"] == "a2"
    with pytest.raises(FileNotFoundError, match="no such file.*Hub either"):
        load_dialogues("shop/other")


@pytest.mark.parametrize("split, size", [(None, 48), ("validation", 16)])
def test_the_sample(split, size):
    rows, report = read_dialogues("sample", split)
    assert rows == read_dialogues("sample", split)[0]
    assert len(rows) == size and not report.repairs and not report.outcomes["unknown"]
    assert 0.65 <= report.deal_rate <= 0.85
    for row in rows:
        assert 4 <= len(row["messages"]) <= 8
        assert 0 < row["buyer_target"] < row["listing"]["price"]
        if row["outcome"] == "deal":
            in_words = parse_dialogue(row | {"messages": row["messages"][:-2]})
            assert read_states(in_words)[-1].agreed == row["sold_price"]


def test_the_sample_splits_share_no_listing():
    train, validation = ({r["listing"]["title"] for r in read_dialogues("sample", s)[0]} for s in (None, "validation"))
    assert not train & validation
