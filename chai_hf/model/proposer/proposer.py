"""Sampling utterances. One pass over a context serves all of its replies, and gives the critic's embeddings too."""

import random
import threading
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import State
from chai_hf.model.backbone import REPLY_ROOM, context_limit
from chai_hf.model.proposer.backends.choose import choose_backend
from chai_hf.model.proposer.backends.tree import ContextCache, Feed, Node
from chai_hf.model.proposer.prompt import Aim, Tokens, prompter_for
from chai_hf.model.proposer.sampling import Sampler
from chai_hf.speaking.brief import buyers_words
from chai_hf.speaking.candidates import Utterance
from chai_hf.speaking.script import DIALOGUE_SCRIPT, split_mark

_LEAD_TOKENS = 28
"""Of a longer lead, the language model reads only the end."""
_TOP_P = 0.9
"""From script 2 on. A small model's unlikely tokens are mostly mistakes."""


@dataclass(frozen=True)
class Request:
    """Utterances to sample in a state, one for each of `aims`, and `given` ones that are only to be embedded.

    Each sampled utterance starts with `lead`, and the language model writes what follows. Each token is drawn from the
    likeliest that make up `top_p` of the chance.
    """

    state: State
    aims: Sequence[Aim]
    seed: int = 0
    role: str = SELLER
    given: Sequence[Utterance] = ()
    lead: str = ""
    top_p: float = 1.0


@dataclass(frozen=True)
class Proposals:
    """`embeddings` has the mean hidden state of the context, then of each given utterance, then of each sampled one."""

    utterances: list[Utterance]
    embeddings: torch.Tensor
    tokens: list[list[int]]
    """The tokens of each sampled utterance, mark included."""
    seed: int
    """The request's seed mixed with its context, so that each turn of a dialogue draws afresh."""


class Proposer:
    """Samples from a seller's language model as it is now. Safe to call from several threads, which take turns."""

    def __init__(self, model: Any, tokenizer: Any, backend: str = "auto", cache_mb: int = 128) -> None:
        self.config = model.config
        room = context_limit(self.config.text_config, self.config.max_context)
        self.prompter = prompter_for(self.config.script_version, tokenizer, room)
        self.backend = choose_backend(model.language_model, self.prompter.max_context + REPLY_ROOM, backend)
        self.sampler = Sampler(self.backend, self.config, self.prompter.ends_line)
        self.cache = ContextCache(cache_mb * 2**20 // self.backend.bytes_per_token)
        self.width = model.state_text.mean.numel()
        self._lock = threading.Lock()

    def request(self, state: State, count: int, rules: bool, seed: int, given: Sequence[Utterance] = ()) -> Request:
        """The seller's request in a state. Under the rules, code writes the answers to the buyer's questions."""
        state = state.public()
        rng = random.Random(f"{seed}/{len(state.turns)}/{state.listing.title}/{buyers_words(state)}")
        aims, lead = self.prompter.plan(state, count, rules, rng), self.prompter.lead(state, seed) if rules else ""
        top_p = 1.0 if self.prompter.version == DIALOGUE_SCRIPT else _TOP_P
        return Request(state, aims, seed, SELLER, given, lead, top_p)

    @torch.no_grad()
    def propose(self, requests: Sequence[Request]) -> list[Proposals]:
        """Answer a batch of requests. Each draws on random numbers of its own."""
        contexts = [self.prompter.lines(request.state, request.role) for request in requests]
        seeds = [
            zlib.crc32(repr((r.seed, len(r.state.turns), lines)).encode())
            for r, lines in zip(requests, contexts, strict=True)
        ]
        with self._lock:
            ends, unseen = self._find_lines(contexts)
            openings: list[Feed] = []
            given: list[list[Node]] = []
            sampled: list[list[Node]] = []
            draws: dict[Node, np.ndarray] = {}
            for request, end, seed in zip(requests, ends, seeds, strict=True):
                texts = [self._opening(request, Aim(item.act, item.holding), item.text) for item in request.given]
                lead = request.lead if self.prompter.reads_lead else ""
                marks = [self._opening(request, aim, lead, _LEAD_TOKENS) for aim in request.aims]
                given.append([Node(end, len(text)) for text in texts])
                sampled.append([Node(end, min(REPLY_ROOM, len(mark) + self.config.max_reply_tokens)) for mark in marks])
                openings += zip(given[-1] + sampled[-1], texts + marks, strict=True)
                uniform = np.random.default_rng(seed).random((len(marks), REPLY_ROOM))
                draws.update(zip(sampled[-1], request.top_p * uniform, strict=True))
            lines = list(dict.fromkeys(node for end in ends for node in end.path()))
            extend = self.backend.open(lines, [node for node, _ in openings])
            said = self.sampler.sample(extend, unseen + openings, draws)
            for end in ends:
                self.cache.keep(end)
        texts_of = {node: self.prompter.decode(tokens) for node, tokens in said.items()}
        return [
            Proposals(
                [
                    _utterance(aim, request.lead, texts_of[node])
                    for aim, node in zip(request.aims, replies, strict=True)
                ],
                torch.stack([_mean_hidden(end.path()), *(_mean_hidden([node]) for node in embedded + replies)]),
                [node.tokens for node in replies],
                seed,
            )
            for request, end, embedded, replies, seed in zip(requests, ends, given, sampled, seeds, strict=True)
        ]

    def _opening(self, request: Request, aim: Aim, text: str, *most: int) -> Tokens:
        mark = self.prompter.mark(request.state, request.role, aim)
        return (mark + self.prompter.words(text, *most))[:REPLY_ROOM]

    def _find_lines(self, contexts: list[list[Tokens]]) -> tuple[list[Node], list[Feed]]:
        """Each context's last line, and the lines that neither the cache nor an earlier context of the batch holds."""
        fresh: dict[tuple[Node | None, Tokens], Node] = {}
        ends = []
        for context in contexts:
            node = None
            for line in context:
                node = self.cache.get(node, line) or fresh.setdefault((node, line), Node(node, len(line)))
            assert node is not None
            ends.append(node)
        return ends, [(node, line) for (_, line), node in fresh.items()]


def _mean_hidden(nodes: list[Node]) -> torch.Tensor:
    return torch.as_tensor(sum(node.hidden_sum for node in nodes)) / sum(len(node.tokens) for node in nodes)


def _utterance(aim: Aim, lead: str, text: str) -> Utterance:
    if aim.act is None:
        return Utterance(*split_mark(text))
    return Utterance(aim.act, f"{lead} {text}".strip(), aim.holding, aim.tactic)
