"""Stops for a run that has gone wrong."""

import math
from typing import Any

from transformers import TrainerCallback


class TrainingDiverged(FloatingPointError):
    """Training has left the range in which its results mean anything."""


class StopOnBadLoss(TrainerCallback):
    """Stops when a logged loss is not finite."""

    def __init__(self, learning_rate_flag: str) -> None:
        self.flag = learning_rate_flag

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float] | None = None, **kwargs: Any) -> None:
        for name in ("loss", "train_loss"):
            if not math.isfinite((logs or {}).get(name, 0.0)):
                raise TrainingDiverged(
                    f"the loss is not finite at step {state.global_step}; lower {self.flag}, or train without --fp16"
                )
