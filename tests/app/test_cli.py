import io
import json
import re
import sys
from pathlib import Path

import pytest
from support import python

from chai_hf import load_dialogues
from chai_hf.app import terminal
from chai_hf.app.cli import main
from chai_hf.pipeline import Options

CHATS = Path(__file__).parents[1] / "data/chats.csv"


@pytest.fixture
def chat(sellers, monkeypatch, capsys):
    def run(typed, *arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        return main(["chat", "--model", sellers["llama"], *map(str, arguments)]), *capsys.readouterr()

    return run


def test_a_piped_deal_is_saved_in_our_format(chat, tmp_path):
    for _ in range(2):
        status, out, _ = chat(
            "Is it new?\n/offer €100\n", "--title", "Lamp", "--price", "100 €", "--save", tmp_path / "chats.jsonl"
        )
    assert status == 0 and out.startswith("Lamp: €100") and out.endswith("Deal at €100.\n")
    assert load_dialogues(tmp_path / "chats.jsonl")["sold_price"] == [100, 100]


def test_a_listing_from_a_file_with_candidates(chat, tmp_path):
    (tmp_path / "lamp.json").write_text(json.dumps({"title": "Lamp \x1b[2J", "price": 100}), encoding="utf-16")
    status, out, _ = chat("80?\n/reject\n", "--listing", tmp_path / "lamp.json", "--show_candidates")
    assert (
        status == 0 and "filtered" in out and "[offer $100]" in out and out.endswith("No deal.\n") and "\x1b" not in out
    )


def test_the_wording_flags_reach_the_seller(chat, tmp_path):
    (tmp_path / "own.py").write_text("def words(dialogue, brief):\n    return ['I could do $P.', 'A zany $P.']")
    own = ["--proposer", f"{tmp_path}/own.py:words", "--wording", "strict", "--banned_words", "could"]
    out = chat("140?\n", *own, "--show_candidates")[1]
    assert re.search(r"filtered  I could do .*\(.*could", out) and "filtered  A zany" in out


def test_accepting_the_ask_closes_the_deal(chat):
    assert chat("/accept\n")[1].endswith("Deal at $180.\n")


def test_a_bad_line_is_refused_and_the_chat_goes_on(chat):
    status, out, err = chat("/offer lots\n/haggle\n/offer 180\n")
    assert status == 1 and "cannot read 'lots'" in err and "/haggle is no command" in err and "Deal at $180." in out


def test_ctrl_c_ends_cleanly_and_keeps_the_transcript(chat, monkeypatch, tmp_path):
    lines = ["Hello"]

    def interrupted(_):
        if not lines:
            raise KeyboardInterrupt
        return lines.pop()

    monkeypatch.setattr(terminal, "input", interrupted, raising=False)
    assert chat("", "--save", tmp_path / "chat.jsonl")[0] == 130
    assert len(load_dialogues(tmp_path / "chat.jsonl")[0]["messages"]) == 2


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["chat", "--title", "Lamp"], "listing.price"),
        (["chat", "--floor", "999"], "listing.floor"),
        (["chat", "--listing", "nowhere.json"], "cannot read nowhere.json"),
        (["chat", "--save", "no/such/folder/chat.jsonl"], "cannot write"),
        (["chat", "--device", "abacus"], "--device"),
        (["chat", "--seed", "one"], "--seed"),
        (["check", "nowhere.csv"], "nowhere.csv"),
        (["eval", "--floor", "140"], "--floor"),
        (["eval", "--sellers", "nobody", "--buyers", "rule"], "'nobody' is unknown"),
        (["train", "--max_steps", "many"], "--max_steps"),
        (["chat", "--pace", "slow"], "listing.pace"),
        (["eval", "--output_dir", f"{CHATS}/arena"], "chats.csv is a file"),
        (["serve", "--port", "70000"], "--port"),
        (["serve", "--max_queue", "0"], "--max_queue"),
        (["serve", "--port", "0", "--log", "no/such/folder/log.db"], "--log: cannot write"),
        (["haggle"], "invalid choice"),
    ],
)
def test_a_mistake_is_one_line(arguments, message, capsys):
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_check(capsys):
    assert main(["check", str(CHATS)]) == 0
    assert "kept 3 of 3" in capsys.readouterr().out


def test_check_and_eval_take_several_files_and_the_reading_flags(tmp_path, capsys):
    files = [str(tmp_path / name) for name in ("june.csv", "july.csv")]
    for number, file in enumerate(files):
        rows = [
            f"a{number},Lamp,100,Ann,80?",
            f"a{number},Lamp,100,Sam,No.",
            f"b{number},Rug,{('Free', 'Swap')[number]},Ann,Hi",
        ]
        Path(file).write_text("\n".join(["dialogue_id,title,list_price,role,Nachricht", *rows]))
    flags = ["--columns", "Nachricht=content", "--roles", "Sam=seller", "*=buyer"]
    assert main(["check", *files]) == 2 and "--columns" in capsys.readouterr().err
    assert main(["check", *files, *flags]) == 0 and "kept 2 of 4" in capsys.readouterr().out
    arena = ["eval", "--sellers", "ceiling", "--buyers", "rule", "--episodes", "1", "--output_dir", str(tmp_path)]
    assert main([*arena, "--dataset", *files, *flags, "--strict"]) == 2
    assert re.search(r"june\.csv.*'Free'.*\n.*july\.csv.*'Swap'", capsys.readouterr().err)
    assert main([*arena, "--dataset", *files, *flags]) == 0 and "faults: 2" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["--help"], ["check", CHATS]])
def test_light_commands_import_nothing_heavy(arguments):
    ran = python("-X", "importtime", Path(sys.executable).with_name("chai-hf"), *arguments)
    assert ran.returncode == 0 and "chai_hf.app.cli" in ran.stderr
    assert not any(f" {name}\n" in ran.stderr for name in ("torch", "transformers", "datasets", "fastapi"))


def test_the_commands_default_to_the_pipelines_options(sellers, monkeypatch):
    loaded = []
    monkeypatch.setattr("chai_hf.app.terminal.haggle", lambda seller, *_, **__: loaded.append(seller))
    main(["chat", "--model", sellers["llama"]])
    assert Options(**loaded[0]._forward_params) == Options(seed=0)
