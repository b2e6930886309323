"""A seller's model card, made from what its config records of its training."""

import hashlib
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from chai_hf.files import shipped
from chai_hf.model.backbone import is_folder
from chai_hf.model.config import SellerSettings, method_name

CARD = "README.md"
TAGS = ["chai-hf", "chai-negotiation", "negotiation", "offline-reinforcement-learning"]

_STAMP = "<!-- chai-hf writes this text anew at each save or push, until you edit it: {} -->"
_STAMPED = re.compile(r"---\s.*?\n---\s(.*)" + _STAMP.format(r"(\w+)") + r"\s*", re.S)
_METHOD = re.compile(r"^\| method \| `(.*)` \|$", re.M)

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Details:
    """What an owner may add to a card's metadata: the arguments of `Trainer.create_model_card`."""

    language: Names = None
    license: str | None = None
    tags: Names = None
    model_name: str | None = None
    finetuned_from: str | None = None
    tasks: Names = None
    dataset_tags: Names = None
    dataset: Names = None
    dataset_args: Names = None


def model_card(config: Any, earlier: Path | None = None, details: Details | None = None) -> str:
    """The card's text. It holds counts and settings: no dialogue, and no local path.

    Of an `earlier` card, the metadata that the run does not give is kept, and the whole if its text has been edited.
    """
    details, card = details or Details(), _generated(config)
    text = earlier.read_text(encoding="utf-8") if earlier and earlier.is_file() else ""
    if (stamped := _STAMPED.fullmatch(text)) and _digest(stamped[1]) == stamped[2]:
        own, kept = card.data.to_dict(), ModelCard(text).data.to_dict()
        own["tags"] += [tag for tag in kept.get("tags", ()) if tag not in (*TAGS, *_METHOD.findall(text))]
        own["language"] = kept.get("language", own["language"])
        kept.pop("model-index", None)
        card.data = ModelCardData(**(kept | own))
    elif text.strip():
        warnings.warn(f"the edited {CARD} is kept, with its figures; delete it to get this run's card", stacklevel=2)
        if details == Details():
            return text
        card = ModelCard(text)
    _add(card.data, details)
    return str(card)


def as_list(names: Names) -> list[str]:
    """One name, or several."""
    return [names] if isinstance(names, str) else list(names or ())


def _generated(config: Any) -> ModelCard:
    training, proposer = config.training, config.training.get("proposer", {})
    origin, data = proposer.get("settings", {}), training.get("data", {})
    base_model = config.base_model or origin.get("base_model")
    results = {f"proposer_{name}": value for name, value in proposer.get("metrics", {}).items()}
    results = {name: round(value, 4) for name, value in (results | training.get("results", {})).items()}
    settings = {item.name: getattr(config, item.name) for item in fields(SellerSettings)} | training.get("settings", {})
    settings |= {name: value for name, value in origin.items() if name != "base_model" and value is not None}
    settings["method"] = method_name(config.method)
    dataset = data.get("hub_id") or "custom", data.get("name") or "dialogues"
    header = ModelCardData(
        base_model=None if is_folder(base_model) else base_model,
        datasets=as_list(data.get("hub_id")) or None,  # the Hub takes these for ids
        language="en",
        library_name="transformers",
        tags=[*TAGS, settings["method"]],
        model_name="CHAI seller",
        eval_results=[EvalResult("reinforcement-learning", *dataset, *result) for result in results.items()] or None,
    )
    card = ModelCard.from_template(
        header,
        template_path=str(shipped("model_cards") / "template.md"),
        data=data,
        settings=settings,
        results=results,
        tactics=training.get("tactics"),
        stages=training.get("stages", {}),
    )
    card.text = f"{card.text.rstrip()}\n\n{_STAMP.format(_digest(card.text))}\n"
    return card


def _add(data: Any, details: Details) -> None:
    task, dataset, args = (
        next(iter(as_list(names)), None) for names in (details.tasks, details.dataset, details.dataset_args)
    )
    for name, value in {
        "language": as_list(details.language),
        "license": details.license,
        "tags": list(dict.fromkeys(as_list(data.tags) + as_list(details.tags))),
        "model_name": details.model_name,
        "base_model": details.finetuned_from,
        "pipeline_tag": task,
        "datasets": as_list(details.dataset_tags),
    }.items():
        data[name] = value or data.get(name)
    for result in data.eval_results or ():
        result.dataset_type = next(iter(as_list(details.dataset_tags)), result.dataset_type)
        result.dataset_name, result.dataset_config = dataset or result.dataset_name, args or result.dataset_config


def _digest(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:12]
