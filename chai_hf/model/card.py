"""A seller's model card, made from what its config records of its training."""

import os
from dataclasses import fields
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from chai_hf.files import shipped
from chai_hf.model.config import SellerSettings

TAGS = ["chai-hf", "chai-negotiation", "negotiation", "offline-reinforcement-learning"]


def model_card(config: Any) -> str:
    """The card's text. It holds counts and settings: no dialogue, and no local path."""
    training, proposer = config.training, config.training.get("proposer", {})
    origin = proposer.get("settings", {})
    base_model = config.base_model or origin.get("base_model")
    base_model = None if base_model is None or os.path.isabs(base_model) else base_model
    data = training.get("data", {})
    dataset = data.get("hub_id") or data.get("name") or "dialogues"
    results = {f"proposer_{name}": value for name, value in proposer.get("metrics", {}).items()} | training.get(
        "results", {}
    )
    results = {name: round(value, 4) for name, value in results.items()}
    settings = {item.name: getattr(config, item.name) for item in fields(SellerSettings)} | training.get("settings", {})
    settings |= {name: value for name, value in origin.items() if name != "base_model" and value is not None}
    header = ModelCardData(
        base_model=base_model,
        datasets=[dataset],
        language="en",
        library_name="transformers",
        tags=[*TAGS, config.method],
        model_name="CHAI seller",
        eval_results=[
            EvalResult("reinforcement-learning", dataset, data.get("name", dataset), name, value)
            for name, value in results.items()
        ]
        or None,
    )
    card = ModelCard.from_template(
        header,
        template_path=str(shipped("model_cards") / "template.md"),
        data=data,
        settings=settings,
        results=results,
        stages=training.get("stages", {}),
    )
    return f"{card}\n"
