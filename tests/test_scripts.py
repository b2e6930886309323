"""The scripts of `recipes/` and `benchmarks/`, over tiny sellers. Nothing here asserts on a time."""

import re
import sys

from support import ROOT, TINY_RECIPE, python

from benchmarks import database, loop, precision, replies
from chai_hf.app.cli import main
from recipes import compare


def test_compare_trains_and_plays_each_variant(sellers, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(compare, "chai_hf", lambda *arguments: main(list(map(str, arguments))))
    given = ["--dataset", "sample", "--eval_dataset", "sample", "--proposer", sellers["llama"], "--episodes", "1"]
    variants = ["--variants", "no_text", "1_utterance", "--output_dir", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["compare.py", *given, *variants, *TINY_RECIPE])
    compare.main()
    assert re.search(r"\| no_text( \| [\d.]+){4} \|\n\| 1_utterance( \| [\d.]+){4} \|\n$", capsys.readouterr().out)


def test_evaluate_is_not_taken_for_the_library(tmp_path):
    players = ["--sellers", "ceiling", "--buyers", "rule", "--episodes", 2]
    ran = python(ROOT / "recipes/evaluate.py", *players, "--output_dir", tmp_path)
    assert ran.returncode == 0 and "| ceiling" in ran.stdout, ran.stderr


def test_the_benchmarks_print_their_figures(sellers, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["benchmark", "--dataset", "sample", "--model", sellers["llama"]])
    monkeypatch.setattr(replies, "BATCH", 2)
    monkeypatch.setattr(replies, "ROUNDS", 4)
    replies.main()
    precision.main()
    out = capsys.readouterr().out
    assert all(figure in out for figure in ("one reply:", "a batch of 2:", "peak memory", "the limit:"))
    assert abs(float(re.findall(r"\(([-+][\d.]+)%\)", out)[0])) < 1


def test_the_database_benchmark_prints_a_rate_for_each_database(sellers, postgres, monkeypatch, capsys):
    given = ["--dataset", "sample", "--model", sellers["llama"], "--writers", "1", "--seconds", "0", "--replies", "2"]
    monkeypatch.setattr(sys, "argv", ["benchmark", *given])
    database.main()
    assert len(re.findall(r"\| (?:SQLite|PostgreSQL) \| (?:yes|no) \| 1 \| \d+ \|", capsys.readouterr().out)) == 4


def test_the_loop_serves_trains_and_compares(sellers, tmp_path, monkeypatch, capsys):
    given = ["--model", sellers["llama"], "--logged", "12", "--compared", "8", "--others", "4"]
    monkeypatch.setattr(sys, "argv", ["benchmark", *given, "--output_dir", str(tmp_path)])
    monkeypatch.setattr(loop, "train", lambda flags: main(["train", *flags, "--config", "sample", *TINY_RECIPE]))
    loop.main()
    out = capsys.readouterr().out
    assert all(part in out for part in ("of which explored", "split at random", "a true difference of"))
