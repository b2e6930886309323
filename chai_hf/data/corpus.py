"""CraigslistBargain (He, Chen, Balakrishnan and Liang, EMNLP 2018), in its own layout and that of its Hub copies."""

from collections.abc import Mapping
from typing import Any

from chai_hf.data.cleaning import INVALID, Unusable
from chai_hf.dialogue.schema import BUYER, SELLER, TYPES


def to_dialogue(record: Any) -> Any:
    """A corpus record in the public shape. Any other record is returned as it is."""
    if not isinstance(record, Mapping) or "listing" in record:
        return record
    try:
        if "scenario" in record or "events" in record:
            return _from_events(record)
        if "agent_turn" in record:
            return _from_parallel_lists(record)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise Unusable(INVALID, f"not in the corpus's layout ({type(error).__name__}: {error})") from None
    return record


def _from_events(record: Mapping[str, Any]) -> dict[str, Any]:
    sides = record["scenario"]["kbs"]
    people = [side["personal"] for side in sides]
    messages = [
        {
            "role": people[event["agent"]]["Role"],
            "type": event["action"],
            "content": event.get("data") if event["action"] == "message" else "",
            "price": (event.get("data") or {}).get("price") if event["action"] == "offer" else None,
        }
        for event in record["events"]
        if event["action"] in TYPES
    ]
    outcome = record.get("outcome") or {}
    return _scenario(people, [side["item"] for side in sides]) | {
        "messages": messages,
        "outcome": outcome.get("reward"),
        "sold_price": (outcome.get("offer") or {}).get("price") if outcome.get("reward") == 1 else None,
    }


def _from_parallel_lists(record: Mapping[str, Any]) -> dict[str, Any]:
    people = _unzip(record["agent_info"])
    acts = _unzip(record.get("dialogue_acts") or []) or [{}] * len(record["utterance"])
    messages = []
    for agent, utterance, act in zip(record["agent_turn"], record["utterance"], acts, strict=True):
        kind = act["intent"] if not utterance and act.get("intent") in TYPES else "message"
        # The prices of messages were parsed by a program, and the corpus's own layout does not count them either.
        price = _float32(act.get("price")) if kind == "offer" else None
        messages.append({"role": people[agent]["Role"], "type": kind, "content": utterance, "price": price})
    has_acts = any(act.get("intent") for act in acts)
    failed = has_acts and not any(message["type"] == "accept" for message in messages)
    dialogue = _scenario(people, _unzip(record["items"]))
    dialogue["buyer_target"] = _float32(dialogue["buyer_target"])
    return dialogue | {"messages": messages, "outcome": "no_deal" if failed else None}


def _scenario(people: list[Any], items: list[Any]) -> dict[str, Any]:
    roles = [person["Role"] for person in people]
    item = items[roles.index(SELLER)]
    description = item.get("Description")
    return {
        "listing": {
            "title": item["Title"],
            "price": item["Price"],
            "description": "\n".join(description) if isinstance(description, list) else description,
            "category": item.get("Category"),
        },
        "buyer_target": people[roles.index(BUYER)].get("Target"),
    }


def _unzip(columns: Any) -> list[Any]:
    """A dict of parallel lists as a list of dicts."""
    if not isinstance(columns, Mapping):
        return list(columns)
    filled = {name: values for name, values in columns.items() if values}
    return [dict(zip(filled, values, strict=True)) for values in zip(*filled.values(), strict=True)]


def _float32(price: float | None) -> float | None:
    """The Hub copies hold prices as 32-bit floats, with -1 for none."""
    return None if price is None or price < 0 else round(price, 2)
