import random
import shutil
from itertools import islice

import pytest
import torch
from support import ROOT, dialogue, says
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from chai_hf.data.transitions import read_log
from chai_hf.model.proposer.prompt import IGNORED, TacticPrompter
from chai_hf.speaking.occasions import COUNTERS
from chai_hf.speaking.phrases import PHRASES
from chai_hf.training.proposer.examples import brief_lessons
from chai_hf.training.proposer.sft import LessonCollator, _model_inputs, can_pack
from chai_hf.training.proposer.written_replies import Reply, Rows

PRICED = (*COUNTERS, "quote", "agree", "confirm")


def test_every_written_reply_names_its_price_as_its_occasion_requires():
    for example in islice(Rows(None, random.Random(0)).examples(), 1_000):
        assert not set("{}|(") & set(example.brief.buyer.replace(":(", ""))
        for reply in example.replies:
            priced = reply.kind.split()[0] in PRICED
            assert reply.text.count("$") == reply.text.count("$P") == priced, reply
            assert reply.kind in PHRASES and reply.text[-1] in ".!?" and not set("{}|(") & set(reply.text), reply


def test_the_buyer_and_the_reply_speak_of_the_same_thing(tmp_path):
    (tmp_path / "talk.tsv").write_text("act\titem\tbuyer\treplies\nchat\tDesk\tFor my {kin}\tGood for your {kin}!\n")
    (tmp_path / "phrases.tsv").write_text("kind\ttexts\nkin\tson|dad\n")
    examples = list(islice(Rows(tmp_path, random.Random(0)).examples(), 20))
    pairs = {("son" in item.brief.buyer.lower(), item.replies[0].text) for item in examples}
    assert pairs == {(True, "Good for your son!"), (False, "Good for your dad!")}


def test_rows_that_were_written_for_script_2_are_still_learned(tmp_path):
    rows = "greet\tOak desk\tHello\tHi there! Any questions?\ncounter\tOak desk\t$N?\tHow about $P?\n"
    (tmp_path / "talk.tsv").write_text(f"act\titem\tbuyer\treplies\n{rows}")
    (tmp_path / "phrases.tsv").write_text("kind\ttexts\nhold\tStill $P, mate.\n")
    (tmp_path / "answers.tsv").touch()
    with pytest.warns(UserWarning, match="answers.tsv is not learned"):
        old = Rows(tmp_path, random.Random(0))
    replies = {reply for example in islice(old.examples(), 2) for reply in example.replies}
    assert replies == {Reply("greet", "Any questions?"), Reply("counter question", "How about $P?")}
    assert old.phrase("hold plain", {}) == "Still $P, mate."


def test_peoples_words_are_learned_only_where_they_keep_the_rules(backbones):
    tokenizer = AutoTokenizer.from_pretrained(backbones["llama"])
    chat = dialogue("Would you take $100?", says("i could go down to $165. free delivery. it is gold plated"))
    taught = brief_lessons(read_log([chat]), TacticPrompter(tokenizer, 512), 4_000)
    learned = tokenizer.decode([label for lesson in taught for label in lesson["labels"] if label != IGNORED])
    assert " I could go down to $P.\n" in learned and "gold plated" not in learned and "Item:" not in learned
    assert sum(len(lesson["input_ids"]) for lesson in taught) < 4_400


def test_packed_replies_have_the_loss_of_separate_ones(backbones):
    lessons = [
        {"input_ids": [5, 6, 7, 8, 9, 10], "labels": [-100, -100, -100, 8, -100, 10], "branches": [0, 0, 1, 1, 2, 2]},
        {"input_ids": [11, 12, 13], "labels": [-100, -100, 13], "branches": [0, 1, 1]},
    ]
    for folder in backbones.values():
        model = AutoModelForCausalLM.from_pretrained(folder)
        packed, apart = (LessonCollator(0, packs)(lessons) for packs in (True, False))
        losses = [model(**_model_inputs(item, model.dtype), labels=item["labels"]).loss for item in (packed, apart)]
        assert can_pack(model) and (len(packed["labels"]), len(apart["labels"])) == (1, 3) and torch.isclose(*losses)
    assert not can_pack(AutoModelForCausalLM.from_config(AutoConfig.for_model("bloom", vocab_size=20)))


def test_a_users_rows_may_come_from_windows_and_a_bad_one_is_named(tmp_path):
    folder = shutil.copytree(ROOT / "recipes/proposer", tmp_path / "rows")
    talk = (folder / "talk.tsv").read_text(encoding="utf-8")
    (folder / "talk.tsv").write_text(f"{talk}\n", encoding="utf-8-sig", newline="\r\n")
    assert Rows(folder, random.Random(0)).talk == Rows(None, random.Random(0)).talk
    (folder / "talk.tsv").write_text("act\titem\tbuyer\treplies\nsing\tDesk\tHi\tLa.\n", encoding="utf-8")
    with pytest.raises(ValueError, match="talk.tsv, line 2"):
        Rows(folder, random.Random(0))
