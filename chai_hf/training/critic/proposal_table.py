"""For free Q-networks: each state's proposals paired with its moves, as arrays on disk beside the proposals."""

import json
import random
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import PartialState

from chai_hf.data.transitions import Logged
from chai_hf.dialogue.moves import draw_prices, legal_moves
from chai_hf.files import whole_folder
from chai_hf.model.critic.features import PADDING, STATE_FEATURES, candidate_rows, state_features
from chai_hf.speaking.candidates import Candidate, CandidateMaker
from chai_hf.training.critic.arguments import ChaiTrainingArguments
from chai_hf.training.critic.proposals import FIRST_PROPOSAL, LOGGED_TEXT, cached_proposals, decisions, read_shards
from chai_hf.training.storage import fingerprint

TABLE_FORMAT = 2


def proposal_arrays(model: Any, log: list[Logged], args: ChaiTrainingArguments) -> tuple[dict[str, Any], list[int]]:
    """Memory-mapped arrays, and each dialogue's first state in them."""
    config = model.config
    proposals = cached_proposals(model, log, args)
    shape = config.lowest_price_share, config.wording, config.added_features, args.num_prices, args.price_draws
    key = fingerprint(TABLE_FORMAT, shape)
    folder = proposals / f"table-{key}"
    if PartialState().is_main_process and not folder.is_dir():
        with whole_folder(folder) as scratch:
            _write_table(scratch, proposals, log, config, args)
    PartialState().wait_for_everyone()
    layout = json.loads((folder / "layout.json").read_text(encoding="utf-8"))
    try:
        arrays = {
            name: np.memmap(folder / name, dtype, "r", shape=tuple(shape))
            for name, (dtype, shape) in layout["arrays"].items()
        }
    except (OSError, ValueError) as error:
        raise OSError(f"{folder} is damaged ({error}); delete that folder and run again") from error
    return arrays, [first for first, _ in layout["spans"]]


def _write_table(folder: Path, proposals: Path, dialogues: Any, config: Any, args: ChaiTrainingArguments) -> None:
    """Pair the cached utterances with moves, by the same code and price rules as serving."""
    rng = random.Random(0)
    # Each utterance and an offer at each price, and the rest.
    width = (args.num_utterances + 1) * (args.num_prices + 2) + 8
    spans, count = [[0, 0]] * len(dialogues), 0
    with (
        (folder / "states").open("wb") as states,
        (folder / "embeddings").open("wb") as texts,
        (folder / "candidates").open("wb") as choices,
    ):
        for places, utterances, embeddings in read_shards(proposals):
            texts.write(embeddings.tobytes())
            proposed = iter(utterances)
            for place in places:
                logged = decisions(dialogues[place], config.rules)
                spans[place], count = [count, len(logged)], count + len(logged)
                for item in logged:
                    maker = CandidateMaker(item.state, next(proposed), rng, config.rules, config.wording)
                    rows = np.zeros((args.price_draws, width, 4), np.float32)
                    rows[..., 0] = PADDING
                    worded = 0 if item.move.act.type == "message" else None
                    rows[:, :1] = candidate_rows([Candidate(item.move, "", worded)], item.state, LOGGED_TEXT)
                    for draw in rows:
                        prices = draw_prices(item.state, args.num_prices, config.lowest_price_share, rng, config.rules)
                        paired = maker.pair(legal_moves(item.state, prices, config.rules))
                        candidates = list({(one.move, one.utterance): one for one in paired}.values())  # one a row
                        draw[1 : 1 + len(candidates)] = candidate_rows(candidates, item.state, FIRST_PROPOSAL)
                    states.write(state_features(item.state, config.added_features).tobytes())
                    choices.write(rows.tobytes())
    arrays = {
        "states": ["float32", [count, STATE_FEATURES + len(config.added_features)]],
        "embeddings": ["float16", [count, *embeddings.shape[1:]]],
        "candidates": ["float32", [count, args.price_draws, width, 4]],
    }
    layout = {"format_version": TABLE_FORMAT, "arrays": arrays, "spans": spans}
    (folder / "layout.json").write_text(json.dumps(layout), encoding="utf-8")
