"""The scripts of `recipes/` and `benchmarks/`, over tiny sellers. Nothing here asserts on a time."""

import re
import sys
from functools import partial

import pytest
from support import ROOT, TINY_RECIPE, python

from benchmarks import database, loop, precision, replies, revenue
from chai_hf.app.cli import main
from recipes import compare, markets, paper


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


def test_the_papers_comparison_goes_on_where_it_stopped(backbones, sellers, tmp_path, monkeypatch, capsys):
    given = ["paper.py", "--dataset", "sample", "--eval_dataset", "sample", "--output_dir", str(tmp_path)]
    given += ["--default_config", "sample", "--default_proposer", sellers["llama"], "--num_utterances", "1"]
    given += ["--base_model", backbones["gpt2"], *TINY_RECIPE, "--episodes", "2", "--buyers", "rule"]
    monkeypatch.setattr(sys, "argv", given)
    paper.main()
    first = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/**/*.*") if path.is_file()}
    monkeypatch.setattr(sys, "argv", [*given, "fitted"])
    paper.main()
    assert {path: path.stat().st_mtime_ns for path in first} == first
    table = (tmp_path / "results.md").read_text(encoding="utf-8")
    assert re.search(r"cql +\| prop +\| brac +\| language model alone +\| default", table) and "| fitted" in table
    assert "Episodes that failed: 0." in capsys.readouterr().out
    monkeypatch.setattr(sys, "argv", [*given, "--max_steps", "21"])
    with pytest.raises(ValueError, match="begun with other arguments"):
        paper.main()


def test_markets_score_a_users_method(sellers, tmp_path, monkeypatch, capsys):
    quick = {"proposer": sellers["llama"], "max_steps": 10, "imagined_dialogues": 20}
    monkeypatch.setattr(markets, "train_critic", partial(markets.train_critic, **quick))
    given = ["markets.py", "--logs", "hasty", "--dialogues", "10", "--episodes", "4", "--output_dir", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", [*given, "--variants", f"{ROOT}/recipes/my_method.py:CalQL", "--whole_pipeline"])
    markets.main()
    assert re.search(r"CalQL: score -?[\d.]+, revenue 0.\d+, logged 0.\d+, script 0.\d+", capsys.readouterr().out)
    monkeypatch.setattr(sys, "argv", [*given, "--variants", "default", "sarsa"])
    with pytest.raises(ValueError, match="must be one of"):
        markets.main()


def test_revenue_is_set_beside_the_best_script(sellers, monkeypatch, capsys):
    given = ["--dataset", "sample", "--model", sellers["llama"], "--rounds", "1", "--paces", "fast"]
    monkeypatch.setattr(sys, "argv", ["benchmark", *given])
    revenue.main()
    rows = re.findall(r"^\| ([^|]+?) +\| (0\.\d+) ±", capsys.readouterr().out, re.M)
    assert [name for name, _ in rows] == ["the best script", "taking the first bid", "ours, fast"]
