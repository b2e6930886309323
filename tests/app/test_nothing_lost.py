"""Output folders and saved chats, when runs overlap, are killed, or are pointed at the wrong file."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import DESK, ROOT, dialogue

from chai_hf.app import commands, terminal
from chai_hf.app.cli import main
from chai_hf.app.saved_chats import SavedChat
from chai_hf.files import check_folder, locked_folder, whole_folder

EVAL = ["eval", "--sellers", "ceiling", "--buyers", "rule", "--episodes", "1", "--output_dir"]
HOLD = """import runpy, sys
with runpy.run_path(sys.argv[1])["locked_folder"](sys.argv[2], "output_dir"):
    print("held", flush=True)
    sys.stdin.read()"""
LINE = json.dumps(dialogue("Hi"))


class Firm:
    reader = None

    def __call__(self, dialogue, **options):
        reply = {"role": "seller", "type": "message", "content": "No.", "price": None}
        return reply | {"status": "open", "agreed_price": None, "handoff": None}


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "chats.jsonl"


@pytest.fixture
def chat(saved, monkeypatch):
    def run(typed, *arguments):
        monkeypatch.setattr(commands, "_load_seller", lambda _: Firm())
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        return main(["chat", "--save", str(saved), *map(str, arguments)])

    return run


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def said(path):
    return [[turn["content"] for turn in record["messages"]] for record in records(path)]


def test_a_folder_is_locked_until_its_run_is_killed(tmp_path, capsys):
    command = [sys.executable, "-c", HOLD, ROOT / "chai_hf/files.py", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"held\n"
        for second in (EVAL, ["train", "--output_dir"]):
            assert main([*second, str(tmp_path)]) == 2 and "in use by another run" in capsys.readouterr().err
        assert os.listdir(tmp_path) == [".chai.lock"]
        run.kill()
    with locked_folder(tmp_path, "output_dir"):
        pass


@pytest.mark.parametrize("name", ["results.md", "settings.json", "transcripts.jsonl"])
def test_eval_keeps_files_that_are_not_its_own(name, tmp_path, capsys):
    (tmp_path / name).write_text("{}")
    assert main([*EVAL, str(tmp_path)]) == 2 and f"holds a {name}" in capsys.readouterr().err
    assert os.listdir(tmp_path) == [name] and (tmp_path / name).read_text() == "{}"


def test_eval_replaces_them_when_told_to_and_then_its_own(tmp_path):
    for name in ("results.md", "q_by_price.png"):
        (tmp_path / name).write_text("Mine")
    assert main([*EVAL, str(tmp_path), "--overwrite"]) == main([*EVAL, str(tmp_path)]) == 0
    assert "| ceiling" in (tmp_path / "results.md").read_text() and len(records(tmp_path / "transcripts.jsonl")) == 1
    assert not (tmp_path / "q_by_price.png").exists()


@pytest.mark.parametrize("setting", ["--output_dir", "--cache_dir", "CHAI_HF_CACHE"])
def test_train_finds_an_unusable_folder_before_it_starts(setting, tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CHAI_HF_CACHE", "file/folder" if setting == "CHAI_HF_CACHE" else "cache")
    flags = [setting, "file/folder"] if setting.startswith("--") else []
    assert main(["train", "--dataset", "absent.csv", *flags]) == 2
    assert f"{setting}: {tmp_path}/file is a file" in capsys.readouterr().err and os.listdir() == ["file"]


def test_checking_a_folder_makes_nothing(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "gone")
    check_folder(tmp_path / "new/deeper", "cache_dir")
    for unusable in ("link/cache", "x" * 300):
        with pytest.raises(OSError, match="cache_dir: cannot write"):
            check_folder(tmp_path / unusable, "cache_dir")
    assert os.listdir(tmp_path) == ["link"]


def test_a_folder_is_written_whole_or_not_at_all(tmp_path, monkeypatch):
    target = tmp_path / "seller"

    def write(text, names=("config", "reader/weights", "weights"), **options):
        with whole_folder(target, **options) as scratch:
            for name in names:
                (scratch / name).parent.mkdir(exist_ok=True)
                (scratch / name).write_text(text)

    def held():
        return {str(path.relative_to(target)): path.read_text() for path in target.rglob("*") if path.is_file()}

    with pytest.raises(TypeError):
        write(None)
    assert not os.listdir(tmp_path)
    write("old", ("config", "reader/stale", "notes"))
    write("late")
    with pytest.raises(TypeError):
        write(None, update=True, last="config")
    assert held() == {"config": "old", "reader/stale": "old", "notes": "old"}
    write("new", update=True, last="config")
    assert held() == {"config": "new", "reader/weights": "new", "weights": "new", "notes": "old"}
    monkeypatch.setattr(Path, "replace", lambda path, to: 1 / 0 if path.name == "weights" else os.replace(path, to))
    with pytest.raises(ZeroDivisionError):
        write("mixed", update=True, last="config")
    assert "config" not in held()


@pytest.mark.parametrize(
    "text, message",
    [
        (json.dumps(DESK), "not a JSON Lines file of dialogues"),
        (json.dumps({"listing": DESK, "messages": []}), "not a JSON Lines file of dialogues"),
        (f"{LINE}\n{LINE[:-9]}", "line 2 of"),
    ],
)
def test_a_file_that_saving_would_spoil_is_refused(text, message, chat, saved, capsys):
    saved.write_text(text)
    assert chat("Hello\n") == 2 and message in capsys.readouterr().err and saved.read_text() == text


def test_a_resumed_chat_is_stored_once(chat, saved):
    saved.write_text(f"{LINE}\n" + json.dumps(dialogue("Hello") | {"id": "a1", "outcome": "no_deal"}))
    saved.chmod(0o600)
    for typed in ("", "Hm\n", "/quit\n", "Again\n"):
        assert chat(typed, "--listing", saved, "--pace", "patient") == 0
    assert said(saved) == [["Hi"], ["Hello", "Hm", "No.", ""], ["Again", "No."]]
    _, resumed, new = records(saved)
    assert resumed["id"] == "a1" and "outcome" not in resumed and "id" not in new
    assert resumed["listing"]["pace"] == "patient" and saved.stat().st_mode & 0o777 == 0o600


def test_each_turn_is_on_disk_before_the_next_is_read(chat, saved, monkeypatch):
    lines, seen = ["Hi", "Hm", "/quit"], []

    def typed(_):
        seen.append(said(saved) if saved.exists() else None)
        return lines.pop(0)

    monkeypatch.setattr(terminal, "input", typed, raising=False)
    assert chat("") == 0 and seen == [None, [["Hi", "No."]], [["Hi", "No.", "Hm", "No."]]]


def test_two_chats_share_a_file(saved):
    ann, bob = SavedChat(saved), SavedChat(saved)
    for chat, words in [(ann, ["Hi"]), (bob, ["Hi"]), (ann, ["Hi", "Ann"]), (bob, ["Hi", "Bob"])]:
        chat.save(dialogue(*words))
    assert sorted(said(saved)) == [["Hi", "Ann"], ["Hi", "Bob"]]
