"""Runs each job of a JSON list, [module, arguments], and notes the weights that this process's trainer ended with."""

import hashlib
import importlib
import json
import os
import sys
from pathlib import Path

from accelerate import PartialState
from transformers import Trainer

digests = []


def digest(model):
    weights = (weight.detach().numpy().tobytes() for weight in model.parameters() if weight.requires_grad)
    return hashlib.sha256(b"".join(weights)).hexdigest()


def watched(trainer, *args, train=Trainer.train, **kwargs):
    before = digest(trainer.model)
    result = train(trainer, *args, **kwargs)
    digests.append([before, digest(trainer.model), trainer.args.world_size])
    return result


if __name__ == "__main__":
    Trainer.train = watched
    for module, arguments in json.loads(sys.argv[1]):
        importlib.import_module(f"chai_hf.training.{module}").main(arguments)
        PartialState().wait_for_everyone()
    Path(sys.argv[2], f"{os.environ['RANK']}.json").write_text(json.dumps(digests))
