import copy
import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import ROOT, dialogue, says, state_of
from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast, pipeline

from chai_hf import Amount, ChaiNegotiationPipeline, Reader, Reading
from chai_hf.dialogue.reading import Context
from chai_hf.dialogue.schema import Listing, Turn
from chai_hf.files import DEFAULT_READER, shipped
from chai_hf.reading.packing import pack, unpack
from chai_hf.reading.transcript import read_states
from chai_hf.training.reader.examples import read_examples, unmark
from chai_hf.training.reader.train import _base_model
from chai_hf.training.reader.train import main as train_reader

HEADER = "role\tlist_price\tintent\tflags\ttext\n"


@pytest.fixture(scope="module")
def own_reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    AutoModel.from_config(AutoConfig.for_model("bert", **sizes)).save_pretrained(folder / "base")
    PreTrainedTokenizerFast(tokenizer_file=f"{DEFAULT_READER}/tokenizer.json").save_pretrained(folder / "base")
    (folder / "mine.tsv").write_text(HEADER + "buyer\t90\ttake\t\tbagsy, [price:90]\n")
    given = ["--base_model", folder / "base", "--examples", folder / "mine.tsv", "--output_dir", folder / "reader"]
    train_reader([*map(str, given), "--max_steps", "2"])
    return folder / "reader"


def test_the_recipe_takes_a_users_rows(own_reader):
    assert (
        Reader.from_pretrained(own_reader).training["turns"]
        == len(read_examples([shipped("recipes") / "reader"])[0]) + 1
    )
    with pytest.raises(ValueError, match="--overwrite"):
        train_reader(["--output_dir", str(own_reader)])


def test_a_reader_is_saved_and_loaded_with_its_seller(sellers, own_reader, tmp_path):
    pipeline("chai-negotiation", model=sellers["llama"], reader=str(own_reader)).save_pretrained(tmp_path)
    loaded = pipeline("chai-negotiation", model=str(tmp_path)).reader
    assert loaded.fingerprint == Reader.from_pretrained(own_reader).fingerprint != Reader.from_pretrained().fingerprint
    assert copy.deepcopy(loaded).fingerprint == pickle.loads(pickle.dumps(loaded)).fingerprint == loaded.fingerprint


def test_a_damaged_or_newer_reader_is_refused(own_reader, tmp_path):
    Reader.from_pretrained(own_reader).save_pretrained(tmp_path)
    record = json.loads((tmp_path / "reader.json").read_text())
    (tmp_path / "reader.safetensors").write_bytes(b"cut")
    with pytest.raises(OSError, match="cannot load the reader"):
        Reader.from_pretrained(tmp_path)
    (tmp_path / "reader.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(OSError, match="upgrade chai-hf"):
        Reader.from_pretrained(tmp_path)


def test_a_users_reader_sees_each_turn_once_and_no_floor(seller, tmp_path):
    seen = []

    def mine(turn, context):
        seen.append((turn.content, len(context.earlier), context.listing.floor, context.listing.pace))
        return Reading("take" if turn.content == "ja" else "none", [Amount(170)] * (turn.role == "seller"))

    own = ChaiNegotiationPipeline(seller.model, reader=mine)
    reply = own(dialogue("hallo", says("einhundertsiebzig"), "ja", floor=140, pace="patient"))
    assert (reply["status"], reply["agreed_price"]) == ("agreed", 170)
    assert seen == [("hallo", 0, 0, 0), ("einhundertsiebzig", 1, 0, 0), ("ja", 2, 0, 0)]
    with pytest.warns(UserWarning, match="not saved"):
        own.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="reader: must return"):
        read_states(dialogue("hallo"), lambda *_: "yes")


def test_a_turn_reads_alike_alone_and_in_a_batch():
    reader, texts = Reader.from_pretrained(), ["150?", "is it scratched and how wide is it", "no thanks, " * 30]
    reader.clear()
    together = [turn.reading for turn in state_of(*texts).turns]
    reader.clear()
    assert together == [state_of(text).turns[0].reading for text in texts]


def test_no_deal_rests_on_a_message_too_long_to_read():
    assert not state_of("I'll take it. " + "Nice desk. " * 60 + "With the chair. " + "Nice desk. " * 60).is_agreed


@pytest.mark.parametrize("bits", [4, 5, 8])
def test_packing_errs_by_half_a_step_at_most(bits):
    weight = torch.randn(8, 64, generator=torch.Generator().manual_seed(0))
    packed = pack(weight, bits)
    assert packed["planes"].numel() == weight.numel() * bits / 8
    assert (unpack(**packed).view_as(weight) - weight).abs().max() <= 0.6 * packed["step"].max()


def test_marks_may_nest():
    assert unmark("hi {is [money:$5] tax due} [price:9]") == (
        "hi is $5 tax due 9",
        [("fact", 3, 16), ("money", 6, 8), ("price", 17, 18)],
    )


@pytest.mark.parametrize(
    "row, message",
    [("buyer\t9\tmaybe\t\thi", "line 2: 'maybe' is no intent"), ("buyer\tnine\tnone\t\thi", "line 2: needs 5 cells")],
)
def test_a_bad_row_is_named(row, message, tmp_path):
    (tmp_path / "mine.tsv").write_text(HEADER + row)
    with pytest.raises(ValueError, match=f"mine.tsv: {message}"):
        read_examples([tmp_path / "mine.tsv"])


def test_a_sellers_quotation_is_kept_and_is_not_its_word():
    text = "Sold with a lamp for 90. I could do $170."
    state = read_states(dialogue("120?", says(text), description="Sold with a lamp for 90"))[-1]
    assert (state.ask, state.gone, state.turns[-1].masked) == (170, False, text.replace("$170", "$P"))


def test_a_version_1_reader_reads_as_it_did():
    folder = ROOT / "tests/stored/2/reader"
    reader = Reader.from_pretrained(folder)
    for text, expected in json.loads((folder / "expected.json").read_text()).items():
        read = reader(Turn("buyer", content=text), Context(Listing("Desk", 180)))
        amounts = [[amount.value, amount.purpose] for amount in read.amounts]
        assert [read.intent, amounts, list(read.conditions), read.alert] == expected


def test_a_thread_that_reads_holds_up_no_other(monkeypatch):
    reader, busy, go = Reader.from_pretrained(), threading.Event(), threading.Event()
    encode, context = reader.network.encode, Context(Listing("Desk", 180))

    def slow_at_first(texts):
        if not busy.is_set():
            busy.set()
            assert go.wait(60)
        return encode(texts)

    monkeypatch.setattr(reader.network, "encode", slow_at_first)
    with ThreadPoolExecutor(1) as thread:
        slow = thread.submit(reader, Turn("buyer", content="Would you take 101 for it, then?"), context)
        assert busy.wait(60)
        quick = reader(Turn("buyer", content="Would you take 102 for it, then?"), context)
        go.set()
    assert [reading.amounts[0].value for reading in (slow.result(), quick)] == [101, 102]


def test_a_reader_goes_on_over_its_own_encoder():
    six = "sentence-transformers/all-MiniLM-L6-v2"
    assert _base_model(None, six) == six and _base_model("models/mine", "mine") == "models/mine"
    assert _base_model(None, None) == Reader.from_pretrained().training["base_model"]
    for given, earlier in ((None, "mine"), ("other/encoder", six)):
        with pytest.raises(ValueError, match="give it as --base_model"):
            _base_model(given, earlier)
