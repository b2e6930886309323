"""From dialogues to the table that a critic learns from, and what known values take from a log without gradients."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chai_hf.data.holdout import sketch
from chai_hf.data.rewards import PRICED_REWARDS, SCALE
from chai_hf.data.transitions import Logged, Transition, dialogue_transitions, read_log
from chai_hf.dialogue.state import OTHER_AMOUNT, PRICE, Act
from chai_hf.model.critic.scoring import plain_counters
from chai_hf.model.critic.words import Wording, describe_wordings
from chai_hf.training.buyers.imagined import LoggedBuyers
from chai_hf.training.buyers.model import opening
from chai_hf.training.critic.arguments import ChaiTrainingArguments
from chai_hf.training.critic.proposal_table import proposal_arrays
from chai_hf.training.critic.proposals import cached_proposals, decisions, read_shards
from chai_hf.training.critic.table import Described, TransitionTable, backups, table_of_moves

_MOST_WORDINGS = 8
_NO_WORDS = np.zeros((1, 0), np.float32)

Signs = Callable[[int, Sequence[Wording]], np.ndarray]


def prepare_table(model: Any, dialogues: Any, args: ChaiTrainingArguments, training: bool = False) -> TransitionTable:
    """The table of these dialogues, from cached proposals where there are any. Every process must call this."""
    log = read_log(dialogues, model.reader)
    transitions = [dialogue_transitions(logged, args.abandoned) for logged in log]
    if not any(item.outcome != "unknown" or not item.done for own in transitions for item in own):
        raise ValueError("the dialogues hold no seller turn to learn from; `chai-hf check FILE` shows why")
    if training:
        model.config.training["sketch"] = sketch(log)
    weights = [logged.weight for logged in log]
    if model.config.known_values:
        return _for_known_values(model, log, transitions, args, training)
    if args.num_utterances:
        arrays, firsts = proposal_arrays(model, log, args)
        order = sorted(range(len(log)), key=firsts.__getitem__)
        ordered = backups([transitions[at] for at in order], args, weights=[weights[at] for at in order])
        return TransitionTable(**arrays, **ordered)
    described = [
        [Described(item, model.describe(item.state), _NO_WORDS[0], _NO_WORDS) for item in own] for own in transitions
    ]
    return table_of_moves(model, described, weights, args, args.price_draws)


def _for_known_values(
    model: Any, log: list[Logged], transitions: list[list[Transition]], args: ChaiTrainingArguments, training: bool
) -> TransitionTable:
    """In training, each listing's words are seen through directions that were fitted without it."""
    buyers = _take_from_log(model, log, args) if training else None
    said, sayable = _seller_signs(model, log, transitions, args, buyers.seller_signs if buyers else None)
    described = []
    for at, own in enumerate(transitions):
        heard = [buyers.buyer_signs(at, item.state) if buyers else model.buyer_words(item.state) for item in own]
        states = [model.q_heads.describe(item.state, signs) for item, signs in zip(own, heard, strict=True)]
        described.append([Described(*parts, sayable[at]) for parts in zip(own, states, said[at], strict=True)])
    table = table_of_moves(model, described, [logged.weight for logged in log], args, args.price_draws)
    return replace(table, imagined=_imagined(model, buyers, sayable, args) if buyers else None)


def _take_from_log(model: Any, log: list[Logged], args: ChaiTrainingArguments) -> LoggedBuyers:
    """The signs in words, the reward for no deal, and two standard errors of the worth of a formal counter."""
    config = model.config
    if args.reward not in PRICED_REWARDS or not config.rules:
        raise ValueError(f"known_values: it needs the rules, and one of the rewards {', '.join(PRICED_REWARDS)}")
    words = bool(config.text_features)
    buyers = LoggedBuyers(log, words, args.seed, model.reader if words and config.reads_wording else None)
    model.buyer_words, config.words_width = buyers.heard.whole.to(model.device), len(buyers.heard.whole.mean)
    model.seller_words = buyers.spoken.whole and buyers.spoken.whole.to(model.device)
    config.wording_width, config.training["tactics"] = model.seller_words and model.seller_words.width, buyers.tactics
    for heads in (model.q_heads, model.target_heads):
        heads.failure.fill_(-args.no_deal_penalty * PRICED_REWARDS[args.reward])
        heads.formal_doubt.fill_(0.7 * SCALE / (1 + sum(item.formal for item in buyers.answers)) ** 0.5)
    return buyers


def _seller_signs(
    model: Any, log: list[Logged], transitions: list[list[Transition]], args: ChaiTrainingArguments, signs: Signs | None
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each dialogue, the signs in each of its seller's turns, and in each wording that is open to our counters."""
    proposed = _proposed_counters(model, log, args)
    logged = [
        [item.states[-1].turns[len(step.state.turns)].text if step.state.bid else "" for step in own]
        for item, own in zip(log, transitions, strict=True)
    ]
    if model.seller_words is None:
        return [_NO_WORDS.repeat(len(own), 0) for own in logged], [_NO_WORDS] * len(log)
    plain = [plain_counters(state) if (state := opening(item)) else [""] for item in log]
    texts = [own + (ours + more)[:_MOST_WORDINGS] for own, ours, more in zip(logged, plain, proposed, strict=True)]
    turns = [(text, item.states[0].listing) for item, own in zip(log, texts, strict=True) for text in own]
    wordings = iter(describe_wordings(turns, model.reader))
    signs = signs or (lambda _, own: model.seller_words(own))
    rows = [signs(at, [next(wordings) for _ in own]) for at, own in enumerate(texts)]
    parts = [np.split(own, [len(turns)]) for own, turns in zip(rows, logged, strict=True)]
    return [said for said, _ in parts], [sayable for _, sayable in parts]


def _proposed_counters(model: Any, log: list[Logged], args: ChaiTrainingArguments) -> list[list[str]]:
    """What the proposer wrote for the counters of each dialogue."""
    found: list[list[str]] = [[] for _ in log]
    for places, utterances, _ in read_shards(cached_proposals(model, log, args)) if args.num_utterances else ():
        states = iter(utterances)
        for place in places:
            written = [item for _ in decisions(log[place], True) for item in next(states) if item.act == Act.ASK]
            found[place] = [item.text.replace(PRICE, "$100").replace(OTHER_AMOUNT, "$100") for item in written]
    return found


def _imagined(
    model: Any, buyers: LoggedBuyers, sayable: list[np.ndarray], args: ChaiTrainingArguments
) -> TransitionTable | None:
    """Their sellers counter blindly, so each transition is backed up from the very next state."""
    described = [
        [
            Described(item, model.q_heads.describe(item.state, play.heard), said, sayable[play.dialogue])
            for item, said in zip(dialogue_transitions(logged), play.said, strict=True)
        ]
        for logged, play in buyers.imagine(args.imagined_dialogues)
    ]
    if not any(described):
        return None
    table = table_of_moves(model, described, (), args, 1, n_step=1)
    return replace(table, returns=np.full_like(table.returns, np.nan))
