"""`ChaiNegotiationPipeline`: read, propose, score, guard, select."""

import copy
import math
import numbers
import os
import random
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import islice
from typing import Any

import torch
from transformers import AutoTokenizer, Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from chai_hf.chat.model import ChatModel
from chai_hf.chat.reader import ChatReader
from chai_hf.dialogue.moves import Move, legal_moves
from chai_hf.dialogue.reading import Reading
from chai_hf.dialogue.replay import replay
from chai_hf.dialogue.schema import ENDINGS, SYSTEM, Dialogue, parse_dialogue
from chai_hf.dialogue.state import State
from chai_hf.files import DEFAULT_MODEL
from chai_hf.model.checkpoint import not_a_seller
from chai_hf.model.config import WORDINGS
from chai_hf.model.critic.model import ChaiCriticModel
from chai_hf.model.critic.scoring import counter_prices, score_candidates
from chai_hf.model.proposer.backends.layers import run_by_kernel
from chai_hf.model.proposer.proposer import Proposals, Proposer, Request
from chai_hf.reading.reader import Reader
from chai_hf.reading.transcript import get_reader, read_turns
from chai_hf.speaking.candidates import Candidate, CandidateMaker, Veto
from chai_hf.speaking.guard.meaning import Guard
from chai_hf.speaking.guard.screening import Slate, screen
from chai_hf.speaking.proposers import AnyProposer, Draft, Task, as_writer

TASK = "chai-negotiation"
MAX_SAMPLES = 100
"""The limit on `num_utterances`, and on `num_prices`."""

Filter = Callable[[dict[str, Any], Mapping[str, Any]], str | None]
Job = tuple[Mapping[str, Any], State]
"""A dialogue as it was given, and its state."""


@dataclass(frozen=True)
class Options:
    """The options of a call. Given to `pipeline()`, they become its defaults.

    Args:
        num_utterances: Utterances to sample.
        num_prices: Counter prices to draw. By default, as the seller was trained.
        temperature: Of the choice among candidates, by softmax(score / temperature); 0 takes the highest score.
        seed: The same dialogue and seed give the same reply. `None` is seed 0.
        return_candidates: Add `candidates`, best first, and `filtered`, each with its reason.
        filters: The owner's own: each takes a candidate and the dialogue, and returns a reason to remove it, or `None`.
        rules: `False` switches the owner's rules off, the floor included. By default, as the seller was trained.
        on_error: With `"return"`, a dialogue of a batch that is bad or has ended gets `{"error": why}`, and the others
            their replies. By default it raises.
        wording: `"natural"` has a model guard the meaning, and `"strict"` allows only a fixed vocabulary. By default,
            as the seller was trained, and natural for a proposer of your own.
        banned_words: Words and phrases that no reply may hold.
    """

    num_utterances: int = 5
    num_prices: int | None = None
    temperature: float = 0.0
    seed: int | None = None
    return_candidates: bool = False
    filters: Sequence[Filter] = ()
    rules: bool | None = None
    on_error: str = "raise"
    wording: str | None = None
    banned_words: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.wording not in (None, *WORDINGS):
            raise ValueError(f"wording: must be {' or '.join(map(repr, WORDINGS))}, not {self.wording!r}")
        banned = self.banned_words
        if not isinstance(banned, list | tuple | set) or not all(isinstance(w, str) and w.strip() for w in banned):
            raise ValueError("banned_words: must be a list of words or phrases, such as ['cheap', 'no problem']")
        if self.on_error not in ("raise", "return"):
            raise ValueError(f"on_error: must be 'raise' or 'return', not {self.on_error!r}")
        for name in ("num_utterances", "num_prices"):
            if (count := getattr(self, name)) is not None and not (_is_whole(count) and 1 <= count <= MAX_SAMPLES):
                raise ValueError(f"{name}: must be a whole number from 1 to {MAX_SAMPLES}, not {count!r}")
        if not isinstance(self.temperature, numbers.Real) or not self.temperature >= 0:
            raise ValueError(f"temperature: must be a number, 0 or more, not {self.temperature!r}")
        if self.seed is not None and not _is_whole(self.seed):
            raise ValueError(f"seed: must be a whole number, not {self.seed!r}")
        if not isinstance(self.filters, list | tuple) or not all(map(callable, self.filters)):
            raise ValueError("filters: must be a list of functions, each taking (candidate, dialogue)")

    @property
    def guarded(self) -> bool:
        """Whether a model judges what the words mean."""
        return bool(self.rules) and self.wording == "natural"


@dataclass(frozen=True)
class Scored:
    """A dialogue's scored candidates, and what they were made from."""

    slate: Slate
    moves: list[Move]
    proposals: Proposals
    options: Options


class ChaiNegotiationPipeline(Pipeline):
    """Answers a dialogue, or a list of them, as the seller. A call takes `batch_size` and the fields of `Options`.

    Args:
        backend: `"auto"` probes for the fastest of `"native"`, `"prepacked"`, `"portable"` and `"plain"`.
        cache_mb: The most memory for the contexts that are kept between calls.
        reader: In place of the seller's own: a reader's folder, or an object that is called with a turn and its
            context and returns a `Reading`.
        proposer: In place of the seller's own: a `ChatProposer`, or a function `(dialogue, brief) -> list[str]`.
        guard: In place of the guard on meaning that ships: a folder, or an object with `reasons(cases)`.
        chat_model: A `ChatModel`, to read, write and check. `reader`, `proposer` and `guard` each take one job from it.
        readings: Where the chat model's readings are kept: a mutable mapping of text to text, such as a shelf. By
            default they are kept in memory.
    """

    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False
    _load_tokenizer = False  # the model brings its own

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        backend: str = "auto",
        cache_mb: int = 128,
        reader: Any = None,
        proposer: AnyProposer | None = None,
        guard: Any = None,
        chat_model: ChatModel | None = None,
        readings: MutableMapping[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(model, ChaiCriticModel):
            raise not_a_seller(getattr(model, "name_or_path", None) or type(model).__name__)
        if proposer is not None and not callable(proposer):
            raise ValueError("proposer: must be a chai_hf.ChatProposer, or a function called with (dialogue, brief)")
        if not isinstance(guard, str | os.PathLike | None) and not hasattr(guard, "reasons"):
            raise ValueError("guard: must be a folder, or an object with a method reasons(cases)")
        if not isinstance(chat_model, ChatModel | None):
            raise ValueError("chat_model: must be a chai_hf.ChatModel, such as ChatModel('my-model', base_url=...)")
        if not isinstance(readings, MutableMapping | None):
            raise ValueError("readings: must be a mutable mapping, such as a dict or shelve.open('readings')")
        if isinstance(tokenizer, str | os.PathLike | tuple):
            name, loading = tokenizer if isinstance(tokenizer, tuple) else (tokenizer, {})
            tokenizer = AutoTokenizer.from_pretrained(name, **loading)
        if tokenizer is not None:
            model.tokenizer = tokenizer
        if model.tokenizer is None:
            raise ValueError("the seller has no tokenizer; pass its backbone's as tokenizer=")
        kwargs.pop("local_files_only", None)
        super().__init__(model.eval(), model.tokenizer, **({"task": TASK} | kwargs))
        self.reader = model.reader if reader is None else get_reader(reader)
        if chat_model and reader is None:
            self.reader = chat_model.reader(self.reader, readings)
        self._checker = chat_model if guard is None else None
        self.proposer = Proposer(model, model.tokenizer, backend, cache_mb)
        self.own_proposer, self._own_guard, self._engine = proposer or chat_model, guard, (backend, cache_mb)
        if self._options().guarded:
            self.guard  # noqa: B018  # what cannot be loaded fails now, and not before a buyer

    @cached_property
    def guard(self) -> Any:
        """The guard on meaning. It is loaded only for natural wording."""
        guard = self.model.guard if self._own_guard is None else self._own_guard
        guard = guard if hasattr(guard, "reasons") else Guard.from_pretrained(guard)
        network: Any = getattr(guard, "load", list)()
        if isinstance(guard, Guard) and self._engine[0] in ("auto", "native"):
            run_by_kernel(network.model.base_model.encoder)
        return guard

    def __getstate__(self) -> dict[str, Any]:
        """All but the backend, its cache and the loaded guard, which a copy builds anew."""
        return {name: value for name, value in vars(self).items() if name not in ("proposer", "guard")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.proposer = Proposer(self.model, self.tokenizer, *self._engine)

    def __call__(self, inputs: Any, batch_size: int | None = None, **options: Any) -> Any:
        """The reply to a dialogue, or a list of replies to a list, a data set or any other iterable of them."""
        chosen, size = self._options(**options), self._size(batch_size)
        if _is_many(inputs):
            return self._answer(list(_each(inputs)), size, chosen, 0)
        return self._answer([inputs], size, chosen, None)[0]

    def stream(self, inputs: Any, batch_size: int | None = None, **options: Any) -> Iterator[dict[str, Any]]:
        """The replies one by one, taking only `batch_size` dialogues from `inputs` at a time."""
        chosen, size = self._options(**options), self._size(batch_size)
        rest = _each(inputs) if _is_many(inputs) else iter([inputs])
        batches = enumerate(iter(lambda: list(islice(rest, size)), []))
        return (reply for number, batch in batches for reply in self._answer(batch, size, chosen, number * size))

    def _answer(self, dialogues: list[Any], size: int, options: Options, first: int | None) -> list[dict[str, Any]]:
        """`first` is the first dialogue's place in the input, for errors; `None` where it came alone."""
        results: list[Any] = self._read(dialogues)
        for index, result in enumerate(results):
            if isinstance(result, ValueError) and options.on_error == "raise":
                raise result if first is None else _named(result, first + index, dialogues[index])
        good = [index for index, result in enumerate(results) if isinstance(result, State)]
        for start in range(0, len(good), size):
            batch = good[start : start + size]
            jobs = [(dialogues[at], results[at]) for at in batch]
            proposed = self._propose(jobs, options)
            scored = self._score(jobs, proposed, options)
            self._guard(scored, options)
            for index, item in zip(batch, scored, strict=True):
                results[index] = self._select(item)
        return [{"error": str(result)} if isinstance(result, ValueError) else result for result in results]

    def _options(self, **options: Any) -> Options:
        """A call's options over the pipeline's, over the seller's own."""
        config = self.model.config
        trained = {"rules": config.rules, "wording": config.wording if self.own_proposer is None else "natural"}
        return Options(**(trained | self._forward_params | self._sanitize_parameters(**options)[1]))

    def _size(self, batch_size: int | None) -> int:
        size = next(size for size in (batch_size, self._batch_size, 16) if size is not None)
        if not _is_whole(size) or size < 1:
            raise ValueError(f"batch_size: must be a whole number, 1 or more, not {size!r}")
        return size

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        known = [item.name for item in fields(Options)]
        if unknown := sorted(options.keys() - {*known, "num_workers"}):
            raise ValueError(f"{unknown[0]}: no such option; the options are batch_size, {', '.join(known)}")
        options = {name: options[name] for name in known if options.get(name) is not None}
        Options(**options)
        return {}, options, {}

    def _read(self, dialogues: list[Any]) -> list[State | ValueError]:
        """Each dialogue's state, or why it cannot be answered. All of their turns are read in one batch."""
        results = [_attempt(parse_dialogue, dialogue) for dialogue in dialogues]
        readings = iter(read_turns([item for item in results if isinstance(item, Dialogue)], self.reader))
        return [_attempt(_open_state, item, next(readings)) if isinstance(item, Dialogue) else item for item in results]

    def _propose(self, jobs: list[Job], options: Options) -> list[tuple[Draft, Proposals]]:
        """Each dialogue's draft. The language model embeds its utterances, or samples them where it has none."""
        count, banned, wording = options.num_utterances, tuple(options.banned_words), options.wording
        tasks = [
            Task(*job, count, banned, wording if options.rules else None, partial(self._ranked_moves, job, options))
            for job in jobs
        ]
        drafts = as_writer(self.own_proposer).drafts(tasks)
        for fault in dict.fromkeys(draft.fault for draft in drafts if draft.fault):
            warnings.warn(f"{fault}; the seller's own wording is used", RuntimeWarning, stacklevel=2)
        requests = [self._request(state, draft, options) for (_, state), draft in zip(jobs, drafts, strict=True)]
        return list(zip(drafts, self.proposer.propose(requests), strict=True))

    def _score(self, jobs: list[Job], proposed: list[tuple[Draft, Proposals]], options: Options) -> list[Scored]:
        """Pair each legal move with the utterances that pass the checks by code, and score the pairs."""
        rules, whole, scored = bool(options.rules), options.return_candidates or options.temperature > 0, []
        for (dialogue, state), (draft, proposals) in zip(jobs, proposed, strict=True):
            rng, utterances = random.Random(proposals.seed), [*(draft.utterances or ()), *proposals.utterances]
            prices = counter_prices(self.model, state, options.num_prices, rules, rng)
            moves = [move for move in legal_moves(state, prices, rules) if draft.moves is None or move in draft.moves]
            banned, own = list(options.banned_words), draft.utterances is None
            maker = CandidateMaker(state, utterances, rng, rules, str(options.wording), banned, own)
            candidates = maker.pair(moves, _veto(options.filters, dialogue, state), standby=options.guarded)
            slate = Slate(maker, candidates, self.score(state, candidates, proposals), whole)
            faults = {"read": any(turn.reading.fallback for turn in state.turns), "write": draft.fault}
            slate.fallbacks += [job for job, fault in faults.items() if fault]
            scored.append(Scored(slate, moves, proposals, options))
        return scored

    def _guard(self, scored: list[Scored], options: Options) -> None:
        """Have a model judge the candidates that could be sent. The local guard takes any that are left."""
        if options.guarded:
            slates = [item.slate for item in scored]
            if self._checker:
                self._checker.screen(slates)
            screen(slates, self.guard)

    def _select(self, scored: Scored) -> dict[str, Any]:
        """The best candidate that is fit to send, or with a temperature a drawn one."""
        slate, maker, options = scored.slate, scored.slate.maker, scored.options
        fit = list(slate.sendable()) if options.guarded else slate.ranked
        if not fit:
            plain = maker.last_resort(scored.moves)
            fit = [(plain, self.score(maker.state, [plain], scored.proposals)[0])]
        replies: list[dict[str, Any]] = [
            item.as_reply(maker.state) | {"score": score, "fallbacks": list(slate.fallbacks)}
            for item, score in fit[: None if slate.whole else 1]
        ]
        reply = replies[0]
        if options.temperature > 0:
            weights = [math.exp((item["score"] - reply["score"]) / options.temperature) for item in replies]
            reply = maker.rng.choices(replies, weights)[0]
        filtered = list({tuple(item.values()): item for item in maker.filtered}.values())
        return reply | ({"candidates": replies, "filtered": filtered} if options.return_candidates else {})

    def _request(self, state: State, draft: Draft, options: Options) -> Request:
        seed = int(options.seed or 0)
        if draft.utterances is None:
            return self.proposer.request(state, options.num_utterances, bool(options.rules), seed)
        return Request(state.public(), (), seed, given=draft.utterances)

    def _ranked_moves(self, job: Job, options: Options) -> list[Move]:
        """The moves in the critic's order, before any wording. With a temperature, the first is a drawn one."""
        silent = Draft(())
        context = self.proposer.propose([self._request(job[1], silent, options)])[0]
        slate = self._score([job], [(silent, context)], options)[0].slate
        noise = [-options.temperature * math.log(slate.maker.rng.expovariate(1)) for _ in slate.ranked]  # Gumbel's
        ranked = sorted(zip(slate.ranked, noise, strict=True), key=lambda pair: -pair[0][1] - pair[1])
        return [candidate.move for (candidate, _), _ in ranked]

    def score(self, state: State, candidates: Sequence[Candidate], proposals: Proposals) -> list[float]:
        """The Q-value of each candidate."""
        return score_candidates(self.model, state, candidates, proposals.embeddings)

    def preprocess(self, dialogue: Any) -> Job:
        """Check a dialogue, read it and derive its state."""
        (state,) = self._read([dialogue])
        if isinstance(state, ValueError):
            raise state
        return dialogue, state

    def _forward(self, job: Job, **given: Any) -> Scored:
        options = self._options(**given)
        scored = self._score([job], self._propose([job], options), options)
        self._guard(scored, options)
        return scored[0]

    def postprocess(self, scored: Scored) -> dict[str, Any]:
        """Select among the scored candidates, by the options that `forward` had."""
        return self._select(scored)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """See `ChaiCriticModel.save_pretrained`."""
        self._with_reader().save_pretrained(save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        """See `ChaiCriticModel.push_to_hub`."""
        return self._with_reader().push_to_hub(repo_id, **kwargs)

    def _with_reader(self) -> Any:
        """The model to save: with this pipeline's reader, where that is one that has files."""
        model = copy.copy(self.model)
        reader = self.reader.local if isinstance(self.reader, ChatReader) else self.reader
        if isinstance(reader, Reader):
            model.reader = reader
        else:
            warnings.warn("your own reader is code, and is not saved; pass it as reader= after loading", stacklevel=3)
        if self.own_proposer is not None:
            warnings.warn("your own proposer or chat model is not saved; pass it again after loading", stacklevel=3)
        if self._own_guard is not None:
            warnings.warn("your own guard is not saved; pass it as guard= after loading", stacklevel=3)
        return model


def _is_many(inputs: Any) -> bool:
    return isinstance(inputs, Iterable | torch.utils.data.Dataset) and not isinstance(inputs, Mapping | str | bytes)


def _each(inputs: Any) -> Iterator[Any]:
    """A torch data set may have only a length and items."""
    return iter(inputs) if isinstance(inputs, Iterable) else (inputs[at] for at in range(len(inputs)))


def _attempt(job: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return job(*arguments)
    except ValueError as error:
        return error


def _open_state(dialogue: Dialogue, readings: list[Reading]) -> State:
    state = replay(dialogue, readings)[-1]
    if state.ended:
        at, last = [(at, turn) for at, turn in enumerate(dialogue.turns) if turn.role != SYSTEM][-1]
        if last.type in ENDINGS:
            raise ValueError(f"messages[{at}]: the dialogue has ended with this {last.type}; start a new one")
    return state


def _named(error: ValueError, index: int, dialogue: Any) -> ValueError:
    """Say which dialogue of a batch is at fault."""
    name = dialogue.get("id") if isinstance(dialogue, Mapping) else None
    return ValueError(f"dialogue {index}{'' if name is None else f' (id {name!r:.80})'}: {error}")


def _is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _veto(filters: Sequence[Filter], dialogue: Mapping[str, Any], state: State) -> Veto | None:
    if not filters:
        return None
    shown = copy.deepcopy(dialogue)

    def veto(candidate: Candidate) -> str | None:
        reason = next(filter(None, (check(candidate.as_reply(state), shown) for check in filters)), None)
        return reason if reason is None or isinstance(reason, str) else "removed by the owner's filter"

    return veto


PIPELINE_REGISTRY.register_pipeline(
    TASK, ChaiNegotiationPipeline, ChaiCriticModel, {"model": (DEFAULT_MODEL, "main")}, "text"
)
del ChaiNegotiationPipeline._registered_impl  # with it, a saved seller would demand `trust_remote_code`
