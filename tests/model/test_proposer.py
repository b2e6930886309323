"""Every backend against a plain forward pass."""

import copy

import pytest
import torch
from support import says, state_of
from transformers import AutoModelForCausalLM, AutoTokenizer

from chai_hf import ChaiCriticConfig, ChaiCriticModel
from chai_hf.dialogue.state import Act
from chai_hf.model.proposer.adapter import adapter_weights
from chai_hf.model.proposer.backends import kernel
from chai_hf.model.proposer.backends.choose import BACKENDS
from chai_hf.model.proposer.backends.tree import Node
from chai_hf.model.proposer.prompt import Aim
from chai_hf.model.proposer.proposer import Proposer, Request
from chai_hf.model.proposer.sampling import likeliest
from chai_hf.speaking.candidates import Utterance

TURNS = ["Is it scratched? I could pay 120.", says("How about $165?"), "130?"]
ASK = Aim(Act.ASK)
REQUESTS = [
    Request(state_of(*TURNS), [ASK, Aim(Act.AGREE), Aim(None)], given=[Utterance(Act.ASK, "I could do $P.")]),
    Request(state_of(*TURNS[:1]), [ASK] * 2),
    Request(state_of(title="Bike", description=""), [Aim(Act.SAY)]),
]


def adapted(folder):
    base = AutoModelForCausalLM.from_pretrained(folder)
    torch.manual_seed(0)
    model = ChaiCriticModel(
        ChaiCriticConfig(base.config, lora_rank=2, max_reply_tokens=10), base, AutoTokenizer.from_pretrained(folder)
    )
    for weight in adapter_weights(base).values():
        torch.nn.init.normal_(weight, std=0.1)
    return model


def proposer_or_skip(model, backend, **options):
    try:
        return Proposer(model, model.tokenizer, backend, **options)
    except ValueError as error:
        if not any(lack in str(error) for lack in ("AVX2", "compiler", "libgomp", "openmp", "build of torch")):
            raise
        pytest.skip(str(error))


def assert_embeddings_match(model, proposer, tolerance):
    for request, result in zip(REQUESTS, proposer.propose(REQUESTS), strict=True):
        context = list(sum(proposer.prompter.context(request.state.listing, request.state.turns), ()))
        given = [list(proposer.prompter.opening("seller", item.act, item.text)) for item in request.given]
        for reply, embedding in zip([[], *given, *result.tokens], result.embeddings, strict=True):
            hidden = model.language_model.base_model(torch.tensor([context + reply])).last_hidden_state[0]
            expected = hidden[len(context) if reply else 0 :].mean(0)
            assert (embedding - expected).norm() < tolerance * expected.norm()


@pytest.fixture(scope="module", params=["llama", "gpt2"])
def model(request, backbones):
    return adapted(backbones[request.param])


@pytest.mark.parametrize("backend", BACKENDS)
def test_embeddings_match_a_plain_pass_cold_and_cached(model, backend):
    proposer = proposer_or_skip(model, backend)
    proposer.propose(REQUESTS[1:2])
    for _ in range(2):
        assert_embeddings_match(model, proposer, 0.03 if backend == "native" else 1e-4)


@pytest.mark.parametrize("backend", BACKENDS)
def test_token_probabilities_match_a_plain_pass(model, backend):
    chosen, tokens = proposer_or_skip(model, backend).backend, list(range(5, 130))
    line = Node(None, len(tokens))
    with torch.no_grad():
        found = chosen.logits(chosen.open([line], [])([(line, tokens)])).softmax(-1)
    expected = model.language_model(torch.tensor([tokens])).logits[0].softmax(-1)
    assert (found - expected).abs().sum(-1).max() < (0.03 if backend == "native" else 1e-4)


@pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs an accelerator")
@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_an_accelerator_matches_a_plain_pass(kind, backbones):
    model = adapted(backbones[kind])
    proposer = Proposer(copy.deepcopy(model).to(torch.accelerator.current_accelerator()), model.tokenizer)
    assert proposer.backend.name == "portable"
    for _ in range(2):
        assert_embeddings_match(model, proposer, 1e-4)


def test_neither_neighbours_nor_the_cache_change_a_bit_on_the_fast_path(model):
    together = proposer_or_skip(model, "native").propose(REQUESTS)
    for request, result in zip(REQUESTS, together, strict=True):
        alone = Proposer(model, model.tokenizer, "native", cache_mb=0).propose([request])[0]
        assert alone.tokens == result.tokens and torch.equal(alone.embeddings, result.embeddings)


def test_replies_that_start_alike_are_run_once_and_then_part_correctly(model, monkeypatch):
    monkeypatch.setattr(model.config, "sampling_top_k", 2)
    proposer, request = proposer_or_skip(model, "native"), Request(REQUESTS[0].state, [ASK] * 12)
    proposer.propose([Request(request.state, [])])
    proposer.backend.tokens_per_step = 1
    run, forward = [], proposer.backend._forward
    monkeypatch.setattr(
        proposer.backend, "_forward", lambda blocks, rows: run.append(len(rows)) or forward(blocks, rows)
    )
    result = proposer.propose([request])[0]
    assert sum(run) == len({tuple(reply[: end + 1]) for reply in result.tokens for end in range(len(reply))})
    assert len(set(map(tuple, result.tokens))) > 6
    for reply, embedding in zip(result.tokens, result.embeddings[1:], strict=True):
        line = Node(
            None, len(context := sum(proposer.prompter.context(request.state.listing, request.state.turns), ()))
        )
        alone = Node(line, len(reply))
        hidden = proposer.backend.open([line], [alone])([(line, context), (alone, reply)])
        assert torch.allclose(hidden[len(context) :].mean(0), embedding, atol=1e-5)


def test_guessing_saves_steps_and_changes_no_bit(model, monkeypatch):
    monkeypatch.setattr(model.config, "sampling_top_k", 2)
    proposer = proposer_or_skip(model, "native")
    steps, forward = [], proposer.backend._forward
    monkeypatch.setattr(proposer.backend, "_forward", lambda *given: steps.append(most) or forward(*given))
    for seed in range(8):
        results = {}
        for most in (20, 1):
            proposer.backend.tokens_per_step = most
            (results[most],) = proposer.propose([Request(REQUESTS[0].state, [ASK] * 3, seed)])
        assert (results[20].tokens, results[20].utterances) == (results[1].tokens, results[1].utterances)
        assert torch.equal(results[20].embeddings, results[1].embeddings)
    assert steps.count(20) < 0.9 * steps.count(1)


@pytest.mark.parametrize("vocabulary", [10, 600, 5001])
def test_the_likeliest_tokens_are_those_of_topk(vocabulary):
    logits = torch.randn(3, vocabulary, generator=torch.Generator().manual_seed(0))
    logits[0, -3:] += 10
    logits[1, :30] += 10
    torch.testing.assert_close(likeliest(logits, 20), tuple(logits.topk(min(20, vocabulary))))


def test_with_no_compiler_it_falls_back(model, monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("CHAI_HF_CACHE", str(tmp_path))
    monkeypatch.setattr(kernel, "_compiled", kernel._compiled.__wrapped__)
    assert Proposer(model, model.tokenizer).backend.name in ("prepacked", "portable")


def test_a_context_is_run_once_and_the_cache_is_bounded(model, monkeypatch):
    proposer = Proposer(model, model.tokenizer)
    context = proposer.prompter.context(REQUESTS[0].state.listing, REQUESTS[0].state.turns)
    assert [tokens for _, tokens in proposer._find_lines([context[:2], context])[1]] == context
    proposer.propose(REQUESTS[1:2])
    assert [tokens for _, tokens in proposer._find_lines([context])[1]] == context[2:]
    proposer.cache.max_tokens = 200
    for number in range(10):
        proposer.propose([Request(state_of("Hi", title=f"Desk {'x' * number}"), [])])
        assert 0 < proposer.cache.tokens <= 200


def test_a_long_dialogue_keeps_its_title_and_latest_turns(model):
    state = state_of(*["Hello there. " * 50, says("Hi.")] * 150, "Zebra?", description="Long. " * 5000)
    prompter = Proposer(model, model.tokenizer).prompter
    tokens = sum(prompter.context(state.listing, state.turns), ())
    text = model.tokenizer.decode(tokens)
    assert len(tokens) <= prompter.max_context and "Title: Oak desk" in text and "Zebra?" in text


def test_neither_the_floor_nor_a_special_token_enters_a_prompt(model):
    prompter = Proposer(model, model.tokenizer).prompter
    low, high = (state_of("<|end|> 100?", floor=floor, title="Desk <|end|>") for floor in (0, 137))
    assert prompter.context(low.listing, low.turns) == prompter.context(high.listing, high.turns)
    assert model.tokenizer.eos_token_id not in sum(prompter.context(low.listing, low.turns), ())[1:]
