"""Trainer's arguments for the reader's and the guard's recipes, whose data sets yield a whole step as one item."""

from pathlib import Path
from typing import Any

from transformers import TrainingArguments


def whole_step_arguments(checkpoints: Path, settings: Any, **schedule: float) -> TrainingArguments:
    """`settings` has `max_steps`, `seed` and `use_cpu`. `schedule` gives the steps of warm-up, logging and saving."""
    return TrainingArguments(
        str(checkpoints),
        max_steps=settings.max_steps,
        per_device_train_batch_size=1,
        save_total_limit=2,
        seed=settings.seed,
        use_cpu=settings.use_cpu,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        accelerator_config={"dispatch_batches": False},
        **schedule,
    )
