"""The recipe, watched: it notes what each process does, and can be killed at the nth call of a stage."""

import hashlib
import json
import os
import signal
from pathlib import Path

from trl import SFTTrainer

from chai_hf.model import checkpoint
from chai_hf.training import recipe
from chai_hf.training.critic import proposals
from chai_hf.training.critic.trainer import ChaiTrainer

notes = {"proposer": 0, "shard": 0, "critic": 0, "saves": 0, "proposed": []}


def watch(owner, name, stage):
    original = getattr(owner, name)

    def watched(*args, **kwargs):
        notes[stage] += 1
        if os.environ.get("KILL_AT") == f"{stage}:{notes[stage]}":
            write_notes()
            os.kill(os.getpid(), signal.SIGKILL)
        result = original(*args, **kwargs)
        if stage == "shard":
            notes["proposed"] += [index for _, shard in args[2] for index in shard]
        return result

    setattr(owner, name, watched)


def note_weights(trainer_class, stage):
    original = trainer_class.train

    def train(self, *args, **kwargs):
        result = original(self, *args, **kwargs)
        weights = [weight for name, weight in self.model.named_parameters() if "_heads" in name or "lora" in name]
        notes[f"{stage} weights"] = hashlib.sha256(
            b"".join(weight.detach().cpu().numpy().tobytes() for weight in weights)
        ).hexdigest()
        return result

    trainer_class.train = train


def write_notes():
    Path(os.environ["NOTES"], f"{os.environ.get('RANK', 0)}.json").write_text(json.dumps(notes))


if __name__ == "__main__":
    watch(SFTTrainer, "training_step", "proposer")
    watch(proposals, "_write_shards", "shard")
    watch(ChaiTrainer, "training_step", "critic")
    watch(checkpoint, "save", "saves")
    note_weights(SFTTrainer, "proposer")
    note_weights(ChaiTrainer, "critic")
    recipe.main()
    write_notes()
