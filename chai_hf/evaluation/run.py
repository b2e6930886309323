"""A whole evaluation: every seller against every buyer, resumable, with its table, JSON, transcripts and plots."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from chai_hf.chat.client import ChatClient
from chai_hf.evaluation import plots
from chai_hf.evaluation.arena import Scenario, play
from chai_hf.evaluation.buyers import SCRIPTED_BUYERS
from chai_hf.evaluation.chat_players import MANNERS, ChatBuyer, ChatSeller
from chai_hf.evaluation.fitted_buyer import FittedBuyer
from chai_hf.evaluation.lm_buyer import LanguageModelBuyer
from chai_hf.evaluation.markets import MARKETS
from chai_hf.evaluation.players import Player
from chai_hf.evaluation.report import format_tables, measure
from chai_hf.evaluation.sellers import PICKS, SCRIPTED_SELLERS, PipelineSeller, PlainSeller
from chai_hf.files import check_folder, locked_folder, whole_folder
from chai_hf.plugins import load_object

BUYERS = (*SCRIPTED_BUYERS, "fitted", "lm")
PLAIN = "chai_plain"
SELLERS = (*PICKS, *SCRIPTED_SELLERS)
TRANSCRIPTS, SETTINGS = "transcripts.jsonl", "settings.json"
REPORTS = ("results.json", "results.md", "revenue.png", "haggling.png", "q_by_price.png")
RESULTS_FORMAT = 1

logger = logging.getLogger(__name__)


def get_buyer(name: str, pipeline: Any, chat: ChatClient | None = None) -> Player:
    """One of `BUYERS`, `MARKETS` or the chat buyers, or a user's own as `file.py:name` or `module:name`."""
    if name in MANNERS:
        return ChatBuyer(_needed(chat, f"--buyers {name}"), MANNERS[name])
    if name in ("fitted", "lm"):
        return FittedBuyer.shipped() if name == "fitted" else LanguageModelBuyer(pipeline.proposer)
    return SCRIPTED_BUYERS.get(name) or MARKETS.get(name) or load_object(name, "buyers", (*BUYERS, *MANNERS, *MARKETS))


def get_seller(
    name: str, pipeline: Any, options: Mapping[str, Any], pace: str | float = "fast", chat: ChatClient | None = None
) -> Any:
    """One of `SELLERS`, `PLAIN` or `chat`, or a user's own. `options` are the pipeline's."""
    if name == "chat":
        return ChatSeller(_needed(chat, "--sellers chat"))
    if name == PLAIN:
        return PlainSeller(pipeline.model, pace, pipeline.reader)
    if name in PICKS:
        return PipelineSeller(pipeline, PICKS[name], options, pace)
    return SCRIPTED_SELLERS.get(name) or load_object(name, "sellers", (*SELLERS, "chat"))


def _needed(chat: ChatClient | None, flag: str) -> ChatClient:
    if chat is None:
        raise ValueError(f"{flag}: it needs a chat model; add --chat_model NAME")
    return chat


def check_output(output: Path, overwrite: bool) -> None:
    """Refuse a folder that cannot be written, or where the results would replace files that no evaluation wrote."""
    check_folder(output, "--output_dir")
    try:
        ours = "format_version" in json.loads((output / SETTINGS).read_bytes())
    except (OSError, ValueError, TypeError):
        ours = False
    for name in (TRANSCRIPTS, SETTINGS, *REPORTS):
        if (output / name).is_dir():
            raise ValueError(f"--output_dir: {output / name} is a folder; move it, or give another folder")
        if (output / name).exists() and not (ours or overwrite):
            raise ValueError(
                f"--output_dir: {output} holds a {name} that no evaluation wrote; "
                "give another folder, or add --overwrite"
            )


def run_arena(
    sellers: Mapping[str, Player],
    buyers: Mapping[str, Player],
    scenarios: Sequence[Scenario],
    output_dir: str | Path,
    settings: Mapping[str, Any] | None = None,
    batch_size: int = 16,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Play what `output_dir` does not hold yet, and write the results there.

    `settings` is whatever else decides the episodes; a folder that was played with other settings is refused, as is
    one that another run is using.
    """
    output = Path(output_dir)
    check_output(output, overwrite)
    with locked_folder(output, "--output_dir"):
        done = _resume(output, dict(settings or {}), scenarios, overwrite)
        played = _play_missing(sellers, buyers, scenarios, done, output / TRANSCRIPTS, batch_size)
        results = {"format_version": RESULTS_FORMAT, "settings": settings} | measure(played, scenarios)
        with whole_folder(output, update=True) as scratch:
            (scratch / "results.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
            (scratch / "results.md").write_text(format_tables(results) + "\n", encoding="utf-8")
        with whole_folder(output, update=True) as scratch:
            _draw(scratch, results, played, sellers, scenarios[0].listing)
    return results


def _play_missing(
    sellers: Mapping[str, Player],
    buyers: Mapping[str, Player],
    scenarios: Sequence[Scenario],
    done: dict[tuple[str, str, str], Any],
    transcripts: Path,
    batch_size: int,
) -> dict[str, Any]:
    """Every episode, by seller and buyer. Those that are not `done` are played, and added to `transcripts`."""
    total = len(sellers) * len(buyers) * len(scenarios)
    with (
        transcripts.open("a", encoding="utf-8") as file,
        tqdm(desc="Episodes", total=total, disable=None) as bar,
    ):
        for start in range(0, len(scenarios), batch_size):  # outermost, so that every pairing finds the listings cached
            batch = scenarios[start : start + batch_size]
            for seller, buyer in ((seller, buyer) for seller in sellers for buyer in buyers):
                missing = [scenario for scenario in batch if (seller, buyer, scenario.id) not in done]
                for record in play(sellers[seller], buyers[buyer], missing):
                    done[seller, buyer, record["id"]] = record | {"seller": seller, "buyer": buyer}
                    file.write(json.dumps(done[seller, buyer, record["id"]]) + "\n")
                file.flush()
                bar.update(len(batch))
    played = {
        seller: {buyer: [done[seller, buyer, item.id] for item in scenarios] for buyer in buyers} for seller in sellers
    }
    errors = [
        record["error"] for row in played.values() for records in row.values() for record in records if record["error"]
    ]
    if errors:
        logger.warning("%d episodes failed, and count as no deal. The first: %r", len(errors), errors[0])
    return played


def _draw(
    output: Path, results: dict[str, Any], played: dict[str, Any], sellers: Mapping[str, Player], listing: Any
) -> None:
    plots.revenue_plot(results).savefig(output / "revenue.png")
    plots.haggling_plot(next(iter(played.values()))).savefig(output / "haggling.png")
    if pipelines := [seller.pipeline for seller in sellers.values() if isinstance(seller, PipelineSeller)]:
        bid = {"role": "buyer", "content": "", "price": max(0.01, round(0.6 * listing["price"], 2))}
        plots.q_plot(pipelines[0], {"listing": listing, "messages": [bid]}).savefig(output / "q_by_price.png")


def _resume(
    output: Path, settings: dict[str, Any], scenarios: Sequence[Scenario], overwrite: bool
) -> dict[tuple[str, str, str], Any]:
    """The episodes that are already played. A last line that was cut off is played again."""
    described, transcripts = output / SETTINGS, output / TRANSCRIPTS
    wanted = json.dumps({"format_version": RESULTS_FORMAT} | settings, indent=1, sort_keys=True)
    stored = b"" if overwrite or not transcripts.exists() else transcripts.read_bytes()
    whole = stored[: stored.rfind(b"\n") + 1]
    other = ValueError(f"--output_dir: {output} holds other episodes; give another folder, or add --overwrite")
    try:
        records = [json.loads(line) for line in whole.splitlines() if line.strip()]
        done = {(record["seller"], record["buyer"], record["id"]): record for record in records}
    except (ValueError, KeyError, TypeError):
        raise other from None
    listings = {scenario.id: scenario.listing for scenario in scenarios}
    same = described.exists() and described.read_text(encoding="utf-8", errors="replace") == wanted
    if records and not (
        same and all(listings.get(record["id"], record["listing"]) == record["listing"] for record in records)
    ):
        raise other
    if transcripts.exists():  # before the settings change, so that old episodes never pass for new ones
        os.truncate(transcripts, len(whole))
    for name in () if records else REPORTS:
        (output / name).unlink(missing_ok=True)
    if not same:
        with whole_folder(output, update=True) as scratch:
            (scratch / SETTINGS).write_text(wanted, encoding="utf-8")
    return done
