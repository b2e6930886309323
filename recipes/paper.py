"""The paper's comparison: prop, CQL and BRAC as published, beside the language model alone and our default.

Stopped at any point, the same command goes on. Arguments that are not listed here go to the published methods'
training, as `--base_model` or `--max_steps` do.
"""

import argparse
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from chai_hf import DEFAULT_MODEL, ChaiCriticModel, ChaiNegotiationPipeline, load_dialogues
from chai_hf.app.cli import run
from chai_hf.dialogue.moves import draw_prices, legal_moves
from chai_hf.evaluation.arena import Scenario, make_scenarios, play
from chai_hf.evaluation.players import read
from chai_hf.evaluation.report import ALL, cell, markdown_table, measure
from chai_hf.evaluation.run import get_buyer
from chai_hf.evaluation.sellers import PipelineSeller, PlainSeller
from chai_hf.files import locked_folder, whole_folder
from chai_hf.model.checkpoint import CONFIG, PROPOSER_RECORD
from chai_hf.speaking.candidates import CandidateMaker
from chai_hf.training import recipe

METHODS = ("cql", "prop", "brac")
ALONE, DEFAULT = "language model alone", "default"
BUYERS = ("rule", "stingy", "impatient", "lowballer", "fitted", "lm")
BATCH = 16
_OPEN = ("episodes", "buyers", "output_dir")


@dataclass(frozen=True)
class LanguageModelSeller:
    """Makes the first sampled move that the game allows. Its samples hold no amounts, so it draws one as CHAI does."""

    pipeline: Any
    batched = True

    def __call__(self, dialogues: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        proposer, states = self.pipeline.proposer, [read(item, self.pipeline.reader) for item in dialogues]
        requests = [proposer.request(state, 2, False, rng.getrandbits(32)) for state, rng in states]
        replies = []
        for (state, rng), proposals in zip(states, proposer.propose(requests), strict=True):
            prices = draw_prices(state, 1, self.pipeline.model.config.lowest_price_share, rng, False)
            moves = {move.act: move for move in legal_moves(state, prices, False)}
            said = [item for item in proposals.utterances if item.act in moves][:1]
            move = moves[said[0].act] if said else next(iter(moves.values()))
            replies.append(CandidateMaker(state, said, rng, False).pair([move])[0].as_reply(state))
        return replies


def train(args: argparse.Namespace, published: list[str]) -> None:
    """One proposer, a critic over it for each method, and the default critic on the same dialogues."""
    data = ["--dataset", *args.dataset, *(["--max_dialogues", args.max_dialogues] if args.max_dialogues else [])]
    paper, fewer = ["--config", "paper", *published], args.proposer_dialogues
    runs = {
        "proposer": [*paper, "--proposer_only", *(["--max_dialogues", fewer] if fewer else [])],
        **{name: [*paper, "--method", name, "--proposer", args.output_dir / "proposer"] for name in METHODS},
        DEFAULT: ["--config", args.default_config, "--proposer", args.default_proposer],
    }
    for name, flags in runs.items():
        if not any((args.output_dir / name / file).exists() for file in (CONFIG, PROPOSER_RECORD)):
            recipe.main(list(map(str, [*data, *flags, "--output_dir", args.output_dir / name])))


def compare(args: argparse.Namespace, scenarios: list[Scenario]) -> dict[str, Any]:
    """Play the batches that are not stored yet, and measure all. No referee runs, as these sellers keep no rules."""

    @cache
    def pipeline(name: str) -> Any:
        return ChaiNegotiationPipeline(ChaiCriticModel.from_pretrained(args.output_dir / name))

    published = {"temperature": 0.1, "num_utterances": args.num_utterances}
    sellers: dict[str, Any] = {name: PipelineSeller(pipeline(name), options=published) for name in METHODS}
    sellers |= {ALONE: LanguageModelSeller(pipeline("cql")), DEFAULT: PlainSeller(pipeline(DEFAULT).model)}
    played: dict[str, Any] = {seller: {buyer: [] for buyer in args.buyers} for seller in sellers}
    for start in range(0, len(scenarios), BATCH):
        batch = scenarios[start : start + BATCH]
        for buyer, seller in ((buyer, seller) for buyer in args.buyers for seller in sellers):
            folder = args.output_dir / "arena" / f"{seller}, {buyer}, {start} to {start + len(batch)}"
            if not folder.is_dir():
                print(f"Playing {folder.name}", flush=True)
                records = play(sellers[seller], get_buyer(buyer, pipeline("cql")), batch, refereed=False)
                with whole_folder(folder) as scratch:
                    (scratch / "transcripts.json").write_text(json.dumps(records), encoding="utf-8")
            played[seller][buyer] += json.loads((folder / "transcripts.json").read_bytes())
    return measure(played, scenarios)["sellers"]


def tables(results: dict[str, Any], buyers: Sequence[str]) -> str:
    """Each measure by buyer and seller, with 95% intervals."""
    titles = {"acceptance": "Acceptance rate", "revenue": "Revenue", "revenue_difference": "Revenue less CQL's"}
    parts = []
    for name, title in titles.items():
        rows = [[buyer, *(cell(row[buyer][name]) for row in results.values())] for buyer in (*buyers, ALL)]
        parts += [f"{title}:", markdown_table(["buyer", *results], rows)]
    return "\n\n".join([*parts, f"Episodes that failed: {sum(row[ALL]['errors'] for row in results.values())}."])


def main() -> None:
    """Do what `output_dir` lacks."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--dataset", nargs="+", default=["craigslist_bargain"], help="to train on")
    parser.add_argument("--eval_dataset", default="craigslist_bargain", help="where the arena's listings come from")
    parser.add_argument("--max_dialogues", type=int, help="train every seller on no more than this")
    parser.add_argument("--proposer_dialogues", type=int, help="fine-tune the language model on no more than this")
    parser.add_argument("--num_utterances", type=int, default=5, help="for each turn, in training and in play")
    parser.add_argument("--default_config", default="seller", help="of the seller that stands beside the paper's")
    parser.add_argument("--default_proposer", default=DEFAULT_MODEL, help="of that seller")
    parser.add_argument("--episodes", type=int, default=200, help="for each seller and buyer; may be raised later")
    parser.add_argument("--buyers", nargs="+", default=BUYERS, help="as for `chai-hf eval`; more may be added later")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/paper"))
    args, published = parser.parse_known_args()
    fixed = json.dumps([published, {name: value for name, value in vars(args).items() if name not in _OPEN}])
    scenarios = make_scenarios(load_dialogues(args.eval_dataset, split="validation"), args.episodes, 0, 0.0)
    with locked_folder(args.output_dir, "--output_dir"):
        settings = args.output_dir / "settings.json"
        if (args.output_dir / "proposer" / PROPOSER_RECORD).exists() and settings.read_text("utf-8") != fixed:
            raise ValueError(f"--output_dir: {args.output_dir} was begun with other arguments; give another folder")
        settings.write_text(fixed, encoding="utf-8")
        train(args, [*published, "--num_utterances", str(args.num_utterances)])
        text = tables(compare(args, scenarios), args.buyers)
        (args.output_dir / "results.md").write_text(text + "\n", encoding="utf-8")
    print(text)


if __name__ == "__main__":
    raise SystemExit(run(main))
