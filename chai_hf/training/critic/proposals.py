"""Each transition's proposals and embeddings, made once and kept on disk.

    proposals-KEY/shard-N/
        utterances.json   the format's version, the shard's dialogues, and each state's utterances as [act, text],
                          and from version 2 as [act, text, holding]
        embeddings.npy    (states, 2 + utterances, width) in half precision: the context, the logged turn, the proposals

The key covers the dialogues as they were read, the proposer and the sampling settings. Processes share the shards
out, and a run that was killed makes only those that are missing.
"""

import hashlib
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from tqdm.auto import tqdm

from chai_hf.data.transitions import Logged
from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import Act, State
from chai_hf.files import cache_home, whole_folder
from chai_hf.model.proposer.proposer import Proposer
from chai_hf.speaking.candidates import Utterance
from chai_hf.speaking.script import check_script_version, listing_lines, turn_notes, turn_text
from chai_hf.training.critic.arguments import ChaiTrainingArguments
from chai_hf.training.proposer.mending import mended_turns
from chai_hf.training.storage import fingerprint

PROPOSALS_FORMAT = 2
LOGGED_TEXT, FIRST_PROPOSAL = 1, 2
"""Rows of a state's embeddings."""

_SHARD_DIALOGUES = 16


@dataclass(frozen=True)
class Decision:
    """A logged seller turn: the state before it, at floor 0, and what the seller did and said."""

    state: State
    move: Move
    utterance: Utterance


def script_of(logged: Logged) -> list[Any]:
    """All of a read dialogue that the proposer is shown, or that decides its acts."""
    listing, turns = logged.states[0].listing, logged.states[-1].turns
    said = [
        [turn.role, turn.act, turn.price, turn_text(turn), turn_notes(turn, listing), state.obstacle, state.in_doubt]
        + [state.may_concede, state.firm, state.asks("price", "discount")]
        for turn, state in zip(turns, logged.states[1:], strict=True)
    ]
    return [listing_lines(listing), listing.price, listing.notes, said]


def decisions(logged: Logged, rules: bool) -> list[Decision]:
    """A dialogue's seller turns. Under the rules the moves are mended, so a refusal with no price holds the ask.

    The words stay the person's own.
    """
    states = logged.states
    turns = mended_turns(states, random.Random(states[0].listing.title)) if rules else states[-1].turns
    found = []
    for index, (state, turn) in enumerate(zip(states, turns, strict=False)):
        if turn.role == SELLER and not state.ended:
            price = turn.price or (state.ask if turn.act in (Act.ASK, Act.AGREE) else None)
            state = replace(state, turns=turns[:index])
            holding = (price or 0.0) >= state.ask if turn.act == Act.ASK else None
            said = Utterance(turn.act, turn_text(states[-1].turns[index]), holding)
            found.append(Decision(state, Move(turn.act, price), said))
    return found


def cached_proposals(model: Any, dialogues: Sequence[Logged], args: ChaiTrainingArguments) -> Path:
    """The folder of these dialogues' proposals, made as far as it is missing. Every process must call this."""
    config, process = model.config, PartialState()
    seed = config.training.get("proposer", {}).get("settings", {}).get("proposer_seed", 0)
    sampling = [
        getattr(config, name)
        for name in ("rules", "wording", "max_context", "max_reply_tokens", "sampling_temperature", "sampling_top_k")
    ]
    talk = map(script_of, dialogues)
    key = fingerprint(
        PROPOSALS_FORMAT, config.script_version, talk, _weights(model), sampling, args.num_utterances, seed
    )
    folder = Path(args.cache_dir or cache_home()) / f"proposals-{key}"
    lengths = [sum(len(turn.text) for turn in logged.states[-1].turns) for logged in dialogues]
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    shards = [order[start : start + _SHARD_DIALOGUES] for start in range(0, len(order), _SHARD_DIALOGUES)]
    mine = list(enumerate(shards))[process.process_index :: process.num_processes]
    missing = [(path, shard) for number, shard in mine if not (path := folder / f"shard-{number:06d}").is_dir()]
    if missing:
        proposer = Proposer(model, model.tokenizer, args.backend)
        quiet = args.disable_tqdm or not process.is_local_main_process
        group = max(1, args.proposal_batch_size // _SHARD_DIALOGUES // 4)  # a dialogue has about four states
        with tqdm(
            desc="Proposals", unit="shard", total=len(mine), initial=len(mine) - len(missing), disable=quiet
        ) as bar:
            for start in range(0, len(missing), group):
                _write_shards(proposer, dialogues, missing[start : start + group], args, seed)
                bar.update(len(missing[start : start + group]))
    process.wait_for_everyone()
    if len(list(folder.glob("shard-*"))) != len(shards):
        raise OSError(
            f"{folder} lacks the shards of other processes; give every node the same --cache_dir, on a shared disk"
        )
    return folder


def read_shards(folder: Path) -> Iterator[tuple[list[int], list[list[Utterance]], np.ndarray]]:
    """For each shard: its dialogues' places in the data, and its states' utterances and memory-mapped embeddings."""
    for shard in sorted(folder.glob("shard-*")):
        try:
            stored = json.loads((shard / "utterances.json").read_text(encoding="utf-8"))
            embeddings = np.load(shard / "embeddings.npy", mmap_mode="r", allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise OSError(f"{shard} is damaged ({error}); delete that folder and run again") from error
        if stored["format_version"] > PROPOSALS_FORMAT:
            raise ValueError(f"{shard} was saved in a newer format ({stored['format_version']}); upgrade chai-hf")
        check_script_version(stored.get("script_version", 1), shard)
        utterances = [[Utterance(Act(act), *rest) for act, *rest in state] for state in stored["utterances"]]
        yield stored["dialogues"], utterances, embeddings


def _write_shards(
    proposer: Proposer, dialogues: Any, shards: list[tuple[Path, list[int]]], args: ChaiTrainingArguments, seed: int
) -> None:
    rules = proposer.config.rules
    logged = [[item for index in shard for item in decisions(dialogues[index], rules)] for _, shard in shards]
    requests = [
        proposer.request(item.state, args.num_utterances, rules, seed, [item.utterance])
        for items in logged
        for item in items
    ]
    size = args.proposal_batch_size
    results = iter(
        [
            result
            for start in range(0, len(requests), size)
            for result in proposer.propose(requests[start : start + size])
        ]
    )
    for (path, shard), items in zip(shards, logged, strict=True):
        embeddings = np.zeros((len(items), FIRST_PROPOSAL + args.num_utterances, proposer.width), np.float16)
        utterances = []
        for row, result in zip(embeddings, results, strict=False):
            row[: len(result.embeddings)] = result.embeddings.clamp(-6e4, 6e4).numpy()
            utterances.append([[int(item.act), item.text, item.holding] for item in result.utterances])
        with whole_folder(path) as scratch:
            np.save(scratch / "embeddings.npy", embeddings)
            stored: dict[str, Any] = {"format_version": PROPOSALS_FORMAT, "script_version": proposer.prompter.version}
            stored |= {"dialogues": shard, "utterances": utterances}
            (scratch / "utterances.json").write_text(json.dumps(stored), encoding="utf-8")


def _weights(model: Any) -> str:
    """A digest of the language model. A backbone from the Hub is named by its commit, and so needs no reading."""
    digest = hashlib.sha256(str(model.config.base_revision).encode())
    for name, weight in model.language_model.named_parameters():
        if ".lora_" in name or model.config.base_revision is None:
            digest.update(weight.detach().cpu().contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()
