"""`ChaiNegotiationPipeline`: read, propose, guard, score, select."""

import copy
import math
import numbers
import os
import random
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import torch
from transformers import Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from chai_hf.dialogue.moves import legal_moves
from chai_hf.dialogue.reading import Reading
from chai_hf.dialogue.schema import SYSTEM, Dialogue, parse_dialogue
from chai_hf.dialogue.state import State, replay
from chai_hf.files import DEFAULT_MODEL
from chai_hf.model.checkpoint import not_a_seller
from chai_hf.model.critic import ChaiCriticModel
from chai_hf.model.proposer import Proposals, Proposer, seller_request
from chai_hf.model.scoring import counter_prices, score_candidates
from chai_hf.reading.reader import Reader
from chai_hf.reading.transcript import get_reader, read_turns
from chai_hf.speaking.candidates import Candidate, CandidateMaker, Veto

TASK = "chai-negotiation"
MAX_SAMPLES = 100
"""The limit on `num_utterances`, and on `num_prices`."""

Filter = Callable[[dict[str, Any], Mapping[str, Any]], str | None]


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
    """

    num_utterances: int = 5
    num_prices: int | None = None
    temperature: float = 0.0
    seed: int | None = None
    return_candidates: bool = False
    filters: Sequence[Filter] = ()
    rules: bool | None = None
    on_error: str = "raise"

    def __post_init__(self) -> None:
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


class ChaiNegotiationPipeline(Pipeline):
    """Answers a dialogue, or a list of them, as the seller. A call takes `batch_size` and the fields of `Options`.

    Args:
        backend: `"auto"` probes for the fastest of `"native"`, `"prepacked"`, `"portable"` and `"plain"`.
        cache_mb: The most memory for the contexts that are kept between calls.
        reader: In place of the seller's own: a reader's folder, or an object that is called with a turn and its
            context and returns a `Reading`.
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
        **kwargs: Any,
    ) -> None:
        if not isinstance(model, ChaiCriticModel):
            raise not_a_seller(getattr(model, "name_or_path", None) or type(model).__name__)
        if tokenizer is not None:
            model.tokenizer = tokenizer
        if model.tokenizer is None:
            raise ValueError("the seller has no tokenizer; pass its backbone's as tokenizer=")
        kwargs.pop("local_files_only", None)
        super().__init__(model.eval(), model.tokenizer, **({"task": TASK} | kwargs))
        self.reader = model.reader if reader is None else get_reader(reader)
        self.proposer = Proposer(model, model.tokenizer, backend, cache_mb)

    def __call__(self, inputs: Any, batch_size: int | None = None, **options: Any) -> Any:
        """The reply to a dialogue, or a list of replies to a list, a data set or any other iterable of them."""
        chosen = Options(**(self._forward_params | self._sanitize_parameters(**options)[1]))
        size = next(size for size in (batch_size, self._batch_size, 16) if size is not None)
        if not _is_whole(size) or size < 1:
            raise ValueError(f"batch_size: must be a whole number, 1 or more, not {size!r}")
        single = isinstance(inputs, Mapping | str | bytes) or not isinstance(inputs, Iterable)
        dialogues = [inputs] if single else list(inputs)
        results: list[Any] = self._read(dialogues)
        for index, result in enumerate(results):
            if isinstance(result, ValueError) and chosen.on_error == "raise":
                raise result if single else _named(result, index, dialogues[index])
        good = [index for index, result in enumerate(results) if isinstance(result, State)]
        for start in range(0, len(good), size):
            batch = good[start : start + size]
            for index, scored in zip(
                batch, self._forward([(dialogues[at], results[at]) for at in batch], chosen), strict=True
            ):
                results[index] = self.postprocess(scored, chosen)
        results = [{"error": str(result)} if isinstance(result, ValueError) else result for result in results]
        return results[0] if single else results

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        known = [item.name for item in fields(Options)]
        if unknown := sorted(options.keys() - {*known, "num_workers"}):
            raise ValueError(f"{unknown[0]}: no such option; the options are batch_size, {', '.join(known)}")
        options = {name: options[name] for name in known if options.get(name) is not None}
        Options(**options)
        return {}, options, {}

    def preprocess(self, dialogue: Any) -> tuple[Mapping[str, Any], State]:
        """Check a dialogue, read it and derive its state."""
        (state,) = self._read([dialogue])
        if isinstance(state, ValueError):
            raise state
        return dialogue, state

    def _read(self, dialogues: list[Any]) -> list[State | ValueError]:
        """Each dialogue's state, or why it cannot be answered. All of their turns are read in one batch."""
        results = [_attempt(parse_dialogue, dialogue) for dialogue in dialogues]
        readings = iter(read_turns([item for item in results if isinstance(item, Dialogue)], self.reader))
        return [_attempt(_open_state, item, next(readings)) if isinstance(item, Dialogue) else item for item in results]

    @torch.no_grad()
    def _forward(self, batch: list[tuple[Mapping[str, Any], State]], options: Options) -> list[dict[str, Any]]:
        """Propose for the whole batch, then score each dialogue's candidates."""
        rules = self.model.config.rules if options.rules is None else options.rules
        requests = [seller_request(state, options.num_utterances, rules, int(options.seed or 0)) for _, state in batch]
        scored = []
        for (dialogue, state), proposals in zip(batch, self.proposer.propose(requests), strict=True):
            rng = random.Random(proposals.seed)
            maker = CandidateMaker(state, proposals.utterances, rng, rules)
            moves = legal_moves(state, counter_prices(self.model, state, options.num_prices, rules, rng), rules)
            candidates = maker.pair(moves, _veto(options.filters, dialogue, state))
            scores = self.score(state, candidates, proposals)
            replies = [item.as_reply(state) | {"score": score} for item, score in zip(candidates, scores, strict=True)]
            scored.append({"candidates": replies, "filtered": maker.filtered, "rng": rng})
        return scored

    def score(self, state: State, candidates: Sequence[Candidate], proposals: Proposals) -> list[float]:
        """The Q-value of each candidate."""
        return score_candidates(self.model, state, candidates, proposals.embeddings)

    def postprocess(self, scored: dict[str, Any], options: Options) -> dict[str, Any]:
        """Select among the scored candidates."""
        candidates = sorted(scored["candidates"], key=lambda candidate: -candidate["score"])
        reply = candidates[0]
        if options.temperature > 0:
            weights = [math.exp((item["score"] - reply["score"]) / options.temperature) for item in candidates]
            reply = scored["rng"].choices(candidates, weights)[0]
        return reply | ({"candidates": candidates, "filtered": scored["filtered"]} if options.return_candidates else {})

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """See `ChaiCriticModel.save_pretrained`."""
        self._with_reader().save_pretrained(save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        """See `ChaiCriticModel.push_to_hub`."""
        return self._with_reader().push_to_hub(repo_id, **kwargs)

    def _with_reader(self) -> Any:
        """The model to save: with this pipeline's reader, where that is one that has files."""
        model = copy.copy(self.model)
        if isinstance(self.reader, Reader):
            model.reader = self.reader
        else:
            warnings.warn("your own reader is code, and is not saved; pass it as reader= after loading", stacklevel=3)
        return model


def _attempt(job: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return job(*arguments)
    except ValueError as error:
        return error


def _open_state(dialogue: Dialogue, readings: list[Reading]) -> State:
    state = replay(dialogue, readings)[-1]
    if state.ended:
        last = max(at for at, turn in enumerate(dialogue.turns) if turn.role != SYSTEM)
        raise ValueError(
            f"messages[{last}]: the dialogue has ended with this {state.turns[-1].act.type}; start a new one"
        )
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
