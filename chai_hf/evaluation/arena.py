"""Plays a seller against a buyer. They meet only through the public dialogue shape."""

import copy
import random
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from chai_hf.data.records import FORMAT_VERSION
from chai_hf.dialogue.reading import Context
from chai_hf.dialogue.replay import advance, opening_state
from chai_hf.dialogue.schema import BUYER, SELLER, parse_listing, parse_turn
from chai_hf.dialogue.state import Stage, State
from chai_hf.evaluation.players import Player, as_meant
from chai_hf.evaluation.referee import violations

MAX_ROUNDS = 12
_TARGETS = (0.5, 0.7, 0.9)


@dataclass(frozen=True)
class Scenario:
    """A listing and a buyer's private target. `logged_price` is what its human seller got: 0 for no deal."""

    id: str
    listing: dict[str, Any]
    buyer_target: float
    seed: int
    logged_price: float | None = None
    logged_turns: int = 0


@dataclass
class Episode:
    """One play of a scenario. `error` says why it failed, in which case there is no deal."""

    scenario: Scenario
    state: State
    messages: list[dict[str, Any]] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)
    error: str | None = None

    @property
    def is_over(self) -> bool:
        """A goodbye in words ends it too, where a side has no formal move to end it with."""
        return self.state.ended or self.error is not None or (self.in_words and self.state.stage == Stage.CLOSED)

    @property
    def in_words(self) -> bool:
        """Whether a side has written only text, with no price field and no formal move."""
        formal = {turn["role"] for turn in self.messages if turn["price"] is not None or turn["type"] != "message"}
        return any(turn["role"] not in formal for turn in self.messages)

    def record(self) -> dict[str, Any]:
        """The transcript as a dialogue that `load_dialogues` reads, with the result beside it."""
        price = self.state.deal_price
        return {
            "format_version": FORMAT_VERSION,
            "id": self.scenario.id,
            "listing": self.scenario.listing,
            "messages": self.messages,
            "outcome": "deal" if price else "no_deal",
            "sold_price": price,
            "buyer_target": self.scenario.buyer_target,
            "violations": self.violations,
            "error": self.error,
        }


def make_scenarios(
    dialogues: Iterable[Mapping[str, Any]], count: int, seed: int, floor: float | None
) -> list[Scenario]:
    """Up to `count` scenarios, in a seeded order. `floor` is a share of the list price; `None` keeps each listing's."""
    rows = list(enumerate(dialogues))
    random.Random(seed).shuffle(rows)
    scenarios = []
    for index, row in rows[:count]:
        listing = {name: value for name, value in row["listing"].items() if value is not None}
        for name in ("available", "reserved_for", "best_bid", "after_deal"):  # these belong to the logged sale
            listing.pop(name, None)
        if not listing.get("notes"):
            listing.pop("notes", None)
        if floor is not None:
            listing["floor"] = round(floor * listing["price"], 2)
        own_seed = zlib.crc32(f"{seed}/{index}".encode())
        target = row.get("buyer_target") or random.Random(own_seed).choice(_TARGETS) * listing["price"]
        logged = {"deal": row.get("sold_price"), "no_deal": 0.0}.get(row.get("outcome") or "")
        scenarios.append(Scenario(str(index), listing, target, own_seed, logged, len(row.get("messages") or ())))
    return scenarios


def play(
    seller: Player, buyer: Player, scenarios: Sequence[Scenario], max_rounds: int = MAX_ROUNDS, refereed: bool = True
) -> list[dict[str, Any]]:
    """Play a batch in step, the buyer first. An episode that fails or runs out of turns is kept, as no deal."""
    episodes = [Episode(scenario, opening_state(parse_listing(scenario.listing))) for scenario in scenarios]
    for role, player in [(BUYER, buyer), (SELLER, seller)] * max_rounds:
        live = [episode for episode in episodes if not episode.is_over]
        for episode, turn in zip(live, _turns(player, [_view(episode, role, player) for episode in live]), strict=True):
            try:
                if isinstance(turn, Exception):
                    raise turn
                _take_turn(episode, role, turn, refereed)
            except Exception as error:  # whatever a player does wrong costs that episode alone
                episode.error = f"{role}: {type(error).__name__}: {error}"
    return [episode.record() for episode in episodes]


def _view(episode: Episode, role: str, player: Player) -> dict[str, Any]:
    """What one side may know. The seller must read the buyer's bids from their words."""
    scenario = episode.scenario
    view: dict[str, Any] = {"id": scenario.id, "seed": scenario.seed, "listing": copy.deepcopy(scenario.listing)}
    view["messages"] = [dict(message) for message in episode.messages]
    if role == BUYER or getattr(player, "knows_target", False):
        view["buyer_target"] = scenario.buyer_target
    if role == BUYER:
        view["listing"].pop("floor", None)
        view["listing"].pop("pace", None)
    elif not getattr(player, "knows_bids", False):
        for message in view["messages"]:
            if message["role"] == BUYER and message["type"] == "message" and message["content"]:
                message["price"] = None
    return view


def _turns(player: Player, views: list[dict[str, Any]]) -> list[Any]:
    """A turn or an exception for each view. A batch that fails is tried again one by one."""
    batched = getattr(player, "batched", False)
    if not views or (len(views) > 1 and not batched):
        return [_turns(player, [view])[0] for view in views]
    try:
        turns = list(player(views)) if batched else [player(views[0])]
        if len(turns) != len(views):
            raise ValueError(f"{len(turns)} turns came back for {len(views)} dialogues")
        return turns
    except Exception as error:
        return [error] if len(views) == 1 else [_turns(player, [view])[0] for view in views]


def _take_turn(episode: Episode, role: str, given: Any, refereed: bool) -> None:
    turn = parse_turn({"role": role, **({"content": given} if isinstance(given, str) else given)})
    before = episode.state
    if turn.role != role:
        raise ValueError(f"spoke as the {turn.role}")
    reading = as_meant(turn, Context(before.listing.public()))
    episode.state = advance(before, turn, reading)
    episode.messages.append(turn.as_message())
    if role == SELLER and refereed:
        episode.violations += violations(before, turn, episode.state)
    if episode.in_words and (said := advance(before.public(), turn, reading)).stage == Stage.AGREED:
        episode.state = replace(episode.state, stage=Stage.SOLD, deal_price=said.agreed)  # below the floor too
