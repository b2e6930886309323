"""A backbone tried through every stage on a few tokens, so that what would fail after fine-tuning fails before it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import torch
from transformers import AutoTokenizer

from chai_hf.dialogue.state import Act, State
from chai_hf.model.backbone import load_base
from chai_hf.model.config import ChaiCriticConfig
from chai_hf.model.critic.model import ChaiCriticModel
from chai_hf.model.proposer.adapter import adapter_weights
from chai_hf.model.proposer.prompt import Aim
from chai_hf.model.proposer.proposer import Proposer, Request
from chai_hf.training.critic.arguments import ChaiTrainingArguments
from chai_hf.training.proposer.train import ProposerArguments


def try_backbone(tuning: ProposerArguments, args: ChaiTrainingArguments, state: State) -> None:
    """Adapt the backbone, take a gradient, sample a reply in `state` and embed it. Nothing is written."""
    name, revision = tuning.base_model, tuning.base_revision
    base = load_base(name, revision).to(args.device)
    with _stage(name, "reading its tokenizer"):
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
        if tokenizer.vocab_size > (rows := base.get_input_embeddings().weight.shape[0]):
            raise ValueError(f"it has {tokenizer.vocab_size} tokens, and the model {rows} embeddings")
    with _stage(name, "adding a LoRA"):
        shape = {key: asdict(tuning)[key] for key in ("lora_rank", "lora_depth", "max_context")}
        model = ChaiCriticModel(ChaiCriticConfig(base.config, max_reply_tokens=2, **shape), base, tokenizer)
    with _stage(name, "fine-tuning"), torch.enable_grad():
        adapter = [weight.requires_grad_() for weight in adapter_weights(base).values()]
        tokens = torch.tensor([tokenizer.encode("Would you take less?")], device=args.device)
        loss = base.train()(input_ids=tokens, use_cache=False).logits.float().logsumexp(-1).mean()
        if not all(
            grad is None or grad.isfinite().all() for grad in torch.autograd.grad(loss, adapter, allow_unused=True)
        ):
            raise ValueError("its gradients are not finite")
        base.eval().requires_grad_(False)
    with _stage(name, "sampling"):
        proposer = Proposer(model.to(args.device), tokenizer, args.backend)
        (proposals,) = proposer.propose([Request(state, [Aim(Act.SAY)])])
    with _stage(name, "embedding for the critic"):
        model.state_text(proposals.embeddings.to(args.device))


@contextmanager
def _stage(backbone: str, stage: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # an architecture can refuse in any way
        raise ValueError(
            f"base_model: {backbone} failed a trial at {stage} ({type(error).__name__}: {error}); nothing was "
            "trained. docs/hugging-face.md lists the families that work"
        ) from error
