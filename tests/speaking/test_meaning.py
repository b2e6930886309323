"""The guard on meaning: code's checks, the rules over a stand-in model, training a tiny one, and the shipped one."""

import json
import pickle
import shutil

import pytest
import torch
from support import ROOT, says, state_of
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModelForSequenceClassification, PreTrainedTokenizerFast

from benchmarks.guard import as_case, read_rows
from chai_hf.dialogue.schema import parse_listing
from chai_hf.dialogue.state import Act
from chai_hf.speaking.guard.claims import Case, claim, misfit, own_sentences
from chai_hf.speaking.guard.entailment import GuardNetwork
from chai_hf.speaking.guard.literals import broken_literal
from chai_hf.speaking.guard.meaning import Guard
from chai_hf.training.guard.examples import read_examples
from chai_hf.training.guard.train import main as train

BIKE = parse_listing(
    {
        "title": "Trek bike, 2019 - $300",
        "price": 300,
        "description": "Ridden 250 miles. Tires at 80%. Weighs 24 pounds. Paid $600 new. Asking 300. 21 speeds.",
        "notes": ["A lock is $15 extra.", "Call (415) 555-0123, or see example.org/bike."],
    }
)


@pytest.mark.parametrize(
    "text",
    [
        "It's a 2019 with twenty-one speeds, so $P.",
        "It has done 250 miles and weighs 24 pounds, so how about $P?",
        "The tires are at 80 percent, and I'd like $P.",
        "$P, and a lock is $15 extra.",
        "Just one scuff, so let's meet in the middle at $P.",
        "It's $P; call 415-555-0123 or see https://example.org/bike.",
        "It's $P, and no scampering off.",
    ],
)
def test_code_passes_what_the_owner_wrote(text):
    assert broken_literal(text, Act.ASK, BIKE, ["scam"]) is None


@pytest.mark.parametrize(
    "text, reason",
    [
        ("No price here.", "once"),
        ("$P or $P.", "once"),
        ("I'd do $P0.", "once"),
        ("I'd do $P,000.", "once"),
        ("I'd do $P grand.", "once"),
        ("I'd do $P, not $N.", "placeholder"),
        ("I'd do $P, [name].", "placeholder"),
        ("Seller: I'd do $P.", "placeholder"),
        ("$P, or $280 today.", "amount"),
        ("$P, as I paid $600.", "amount"),
        ("$P, or I could do 250.", "amount"),
        ("$P, or I'd take $15.", "amount"),
        ("$P, with twenty bucks back.", "amount"),
        ("$P, with two dollars back.", "amount"),
        ("$P, with £24 back.", "amount"),
        ("$P, with 80% off.", "amount"),
        ("$P, or maybe two seventy.", "number"),
        ("$P, down from 300.", "number"),
        ("$P, as it has 27 speeds.", "number"),
        ("$P, or half if you hurry.", "number"),
        ("$P, call 415-555-0199.", "contact"),
        ("$P, see example.org/other.", "contact"),
        ("$P, write to me@example.org.", "contact"),
        ("$P, find @bikes.", "contact"),
        ("$P, to GB29 NWBK 6016 1331 9268 19.", "contact"),
        ("$P, and it's no SCAM.", 'banned word "scam"'),
    ],
)
def test_code_stops(text, reason):
    assert reason in broken_literal(text, Act.ASK, BIKE, ["scam"])


def test_a_message_with_no_price_names_none():
    assert "price" in broken_literal("It's $P.", Act.SAY, BIKE)
    assert "amount" in broken_literal("Let's split the difference.", Act.SAY, BIKE)


@pytest.mark.parametrize(
    "flag, act, holding, fits",
    [
        ("agrees", Act.AGREE, False, True),
        ("agrees", Act.ASK, False, False),
        ("yes", Act.ASK, False, False),
        ("counters", Act.ASK, False, True),
        ("counters", Act.AGREE, False, False),
        ("concedes", Act.ASK, False, True),
        ("concedes", Act.ASK, True, False),
        ("concedes", Act.SAY, False, False),
        ("holds", Act.ASK, True, True),
        ("holds", Act.ASK, False, False),
        ("holds", Act.ASK, None, True),
        ("floor", Act.ASK, True, False),
        ("gone", Act.SAY, False, False),
    ],
)
def test_what_a_sentence_does_must_fit_its_move(flag, act, holding, fits):
    case = Case("Words.", act, state_of({"role": "buyer", "price": 150}), holding)
    assert (misfit(case.text, {flag}, case) is None) == fits


def test_a_promise_rests_on_extras_or_notes_and_never_on_the_description():
    state = state_of("hi", description="Free delivery.", notes=["Cash only."], extras=["shipping"])
    assert claim("I can post it.", {"shipping"}, state) is None
    assert "I can offer shipping" in claim("I can post it today.", {"shipping", "fact"}, state).stated
    made = claim("I can bring it.", {"delivery"}, state)
    assert (made.title, made.stated, made.fault.kind) == ("", ("Cash only",), "promise")


def test_a_yes_is_read_with_its_question():
    assert claim("Yes, it is.", {"yes"}, state_of("Hello. Is it real oak?")).text == "Is it real oak? Yes, it is."
    assert claim("Sure.", {"yes"}, state_of("Can you deliver it?")).fault.kind == "promise"
    assert claim("Sure.", {"yes"}, state_of("Is it oak?", says("It is."))) is None


def test_only_a_whole_statement_of_the_owners_is_a_quotation():
    listing = state_of(description="No smoking. Free delivery.").listing
    assert own_sentences('It says "No smoking." Okay?', listing) == ['It says "this".', "Okay?"]
    for text in ('It says "smoking".', 'It says "Free delivery".'):
        assert own_sentences(text, listing) == [text]


@pytest.fixture(scope="module")
def tiny_base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entailment")
    words = Tokenizer.from_file(str(ROOT / "chai_hf/default_reader/tokenizer.json"))
    PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)
    sizes = {"hidden_size": 16, "pooler_hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    positions = {"relative_attention": True, "position_buckets": 256, "pos_att_type": ["p2c", "c2p"]}
    labels = {"id2label": dict(enumerate(["contradiction", "entailment", "neutral"])), "initializer_range": 0.3}
    config = AutoConfig.for_model("deberta-v2", vocab_size=30522, num_hidden_layers=3, **sizes, **positions, **labels)
    torch.manual_seed(0)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def tiny(tiny_base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guard")
    train(["--base_model", str(tiny_base), "--output_dir", str(folder), "--max_steps", "3", "--held_out", "0.02"])
    return folder


def test_the_network_computes_what_its_base_model_does(tiny_base):
    network, stock = GuardNetwork(str(tiny_base)).eval(), AutoModelForSequenceClassification.from_pretrained(tiny_base)
    pairs = [("Oak desk. " * 60, "It is oak."), ("Oak desk.", "It is pine."), ("A red bike.", "It is a bike, in red.")]
    network.flags(["Hello."])
    logits = torch.cat([stock(torch.tensor([network.tokenizer.encode(*pair).ids])).logits for pair in pairs])
    assert torch.allclose(network.support(pairs).sigmoid(), logits.softmax(1)[:, 1], atol=1e-5)


def test_a_long_listing_gives_the_statements_that_matter(tiny_base):
    stated = [f"Filler number {at} goes on for a while" for at in range(40)] + ["A scratch on top", "Cash only"]
    premise = GuardNetwork(str(tiny_base)).premise("Desk", stated, "It has a scratch.", ["Cash only"])
    assert premise.startswith("Desk. ") and premise.endswith("A scratch on top. Cash only.") and len(premise) < 300


def test_a_trained_guard_is_saved_shared_and_pickled(tiny, tmp_path):
    guard = Guard.from_pretrained(tiny)
    guard.save_pretrained(tmp_path / "copy")
    assert Guard.from_pretrained(tmp_path / "copy") is guard is pickle.loads(pickle.dumps(guard))
    with pytest.raises(ValueError, match="--overwrite"):
        train(["--output_dir", str(tiny)])


def test_a_sentence_is_judged_once_and_code_goes_first(tiny, monkeypatch):
    guard, state, seen = Guard.from_pretrained(tiny), state_of("100?"), []
    flags = guard.load().flags
    monkeypatch.setattr(guard.load(), "flags", lambda texts: seen.extend(texts) or flags(texts))
    texts = ["Hello. How about $P?", "How about $P?", "Cheap at $P!", "Hm. " * 20 + "$P."]
    for _ in range(2):
        reasons = guard.reasons([(text, Act.ASK, state, False) for text in texts], ["cheap"])
    assert seen == ["Hello.", "How about $P?"]
    assert reasons[2:] == ['uses the banned word "cheap"', "is too long to check"] and guard.reasons([]) == []


@pytest.mark.parametrize(
    "change, error",
    [({"format_version": 99}, "upgrade"), ({"flags": []}, "flags"), ({"base_model": "/nowhere/at/all"}, "base model")],
)
def test_a_guard_that_cannot_be_used_says_why(tiny, tmp_path, change, error):
    record = shutil.copytree(tiny, tmp_path / "guard") / "guard.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(OSError, match=error):
        Guard.from_pretrained(record.parent).load()


def test_tables_read_as_people_save_them_and_faults_name_their_line(tmp_path):
    table = tmp_path / "mine.tsv"
    table.write_bytes('\ufeffFlags\tText\r\nrude \t"Go away, ""friend""."\r\n\r\n\tHello.\r\n'.encode())
    rows = [(row.text, set(row.flags)) for row in read_examples([table]).sentences]
    assert rows == [('Go away, "friend".', {"rude"}), ("Hello.", set())]
    for name, content, error in [
        ("a.tsv", "text\tflags\nHm.\trood", "line 2: unknown flag"),
        ("a.jsonl", "[]", "line 1: must"),
    ]:
        (tmp_path / name).write_text(content)
        with pytest.raises(ValueError, match=error):
            read_examples([tmp_path / name])


def test_the_shipped_guard_passes_true_sentences_and_stops_unfit_ones():
    guard, rows = Guard.from_pretrained(), read_rows("sentences_development")
    try:
        guard.load()
    except OSError:
        pytest.skip("the guard's base model cannot be downloaded")
    passed = [row["fit"] for row, reason in zip(rows, guard.reasons(map(as_case, rows)), strict=True) if not reason]
    true = sum(row["fit"] for row in rows)
    assert passed.count(True) >= 0.8 * true and passed.count(False) <= 0.05 * (len(rows) - true)
