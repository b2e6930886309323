"""Tiny backbones and dialogues that the tests share."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from chai_hf.data.load import read_dialogues
from chai_hf.dialogue.replay import advance
from chai_hf.dialogue.schema import Dialogue
from chai_hf.reading.transcript import read_states, read_turns

ROOT = Path(__file__).parents[1]
CORPUS = ROOT.parent / "shared/data/craigslist_bargain"
TINY_RECIPE = ["--max_dialogues", "20", "--max_eval_dialogues", "4", "--max_steps", "20", "--logging_steps", "10"]
TINY_RECIPE += ["--head_size", "32", "--lora_rank", "4", "--max_reply_tokens", "8", "--disable_tqdm", "true"]
TINY_RECIPE += ["--wording", "strict"]  # the default would download the guard's model

DESK = {"title": "Oak desk", "price": 180, "description": "Solid oak, 140 cm wide. A small scratch on the top."}

_SHAPES = {
    "llama": {"intermediate_size": 96, "num_key_value_heads": 2, "max_position_embeddings": 1024},
    "gpt2": {"n_positions": 256},
}


@cache
def tiny_tokenizer():
    text = [turn["content"] for row in read_dialogues("sample")[0] for turn in row["messages"]]
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=600, special_tokens=["<|end|>"], initial_alphabet=alphabet, show_progress=False
    )
    bpe.train_from_iterator(
        text + ["Buyer says: Seller asks: agrees: offers: accepts: Title: Description:"] * 50, trainer
    )
    return PreTrainedTokenizerFast(tokenizer_object=bpe, eos_token="<|end|>", bos_token="<|end|>")


def make_backbone(kind, folder):
    tokenizer = tiny_tokenizer()
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.08}
    config = AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **sizes, **_SHAPES[kind]
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def dialogue(*turns, **listing):
    """Turns are buyers' texts, or dicts."""
    messages = [{"role": "buyer", "content": turn} if isinstance(turn, str) else turn for turn in turns]
    return {"listing": DESK | listing, "messages": messages}


def state_of(*turns, **listing):
    return read_states(dialogue(*turns, **listing))[-1]


def heard(state, turn):
    return advance(state, turn, read_turns([Dialogue(state.listing, (turn,))])[0][0])


def says(content, price=None):
    return {"role": "seller", "content": content, "price": price}


def offer(price, role="buyer"):
    return {"role": role, "type": "offer", "price": price}


def python(*arguments, env=(), **options):
    """Run a new interpreter, and return it once it has ended."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | dict(env), capture_output=True, text=True, timeout=600, **options)
