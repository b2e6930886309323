"""What the reader is taught: one loss on turns, and one on listings."""

from typing import Any

import torch
from torch.nn import functional

from chai_hf.dialogue.reading import INTENTS
from chai_hf.reading.figures import find_figures
from chai_hf.reading.network import FLAGS, ROLES, TAGS, ReaderNetwork, fact_tokens, turn_tokens
from chai_hf.training.reader.examples import UNKNOWN, FactExample, TurnExample, unmark

_IGNORED = -100


class ReaderLoss(torch.nn.Module):
    """The whole loss as a module's `forward`, which is all that a wrapper for several processes lets through."""

    def __init__(self, network: ReaderNetwork, teacher: ReaderNetwork, tokenizer: Any) -> None:
        super().__init__()
        self.network, self.words, self._teach = network, tokenizer, teacher.encode

    def forward(self, step: list[Any]) -> torch.Tensor:
        """The loss on a step's turns and listings."""
        return self._turn_loss(step[0]) + 0.7 * self._fact_loss(step[1])

    def _turn_loss(self, examples: list[TurnExample]) -> torch.Tensor:
        """Intent, flags, figures' roles and questions' tags; and staying near the pretrained sense of the words."""
        texts, figures, roles, tags = [], [], [], []
        for row, example in enumerate(examples):
            text, spans = unmark(example.text)
            found = find_figures(text, example.list_price)
            texts.append(tokens := turn_tokens(self.words, text, example.role, found, example.list_price))
            for figure in found if "language" not in example.flags else ():
                marks = (
                    kind for kind, start, end in spans if kind in ROLES and start < figure.end and end > figure.start
                )
                if places := tokens.within(figure.start, figure.end):
                    figures.append((row, places))
                    roles.append(ROLES.index(next(marks, "none")))
            tags.append(torch.zeros(len(tokens.ids), dtype=torch.long))
            for kind, start, end in spans:
                if kind in TAGS and (places := tokens.within(start, end)):
                    tags[-1][places] = TAGS.index(kind)
                    tags[-1][places[0]] = TAGS.index(f"opens {kind}")
        encoded = self.network.encode(texts)
        intent, flags, role, tag = self.network.meaning(encoded)
        intents = torch.tensor([INTENTS.index(example.intent) for example in examples]).to(intent.device)
        raised = flags.new_tensor([[*(flag in item.flags for flag in FLAGS[:-1]), item.commits] for item in examples])
        padded = torch.nn.utils.rnn.pad_sequence(tags, True, _IGNORED).to(tag.device)
        loss = functional.cross_entropy(intent, intents, label_smoothing=0.02)
        loss = loss + functional.binary_cross_entropy_with_logits(flags, raised) * len(FLAGS)
        loss = loss + 4 * functional.cross_entropy(tag.transpose(1, 2), padded)  # a mean over all tokens is faint
        if figures:
            logits = torch.stack([role[row, places].mean(0) for row, places in figures])
            loss = loss + functional.cross_entropy(logits, torch.tensor(roles).to(role.device), label_smoothing=0.02)
        few = slice(len(texts) // 3)
        with torch.no_grad():
            sense = self._teach(texts[few]).pooled()
        return loss + 2 * (1 - functional.cosine_similarity(encoded.pooled()[few], sense)).mean()

    def _fact_loss(self, examples: list[FactExample]) -> torch.Tensor:
        """The negative log-likelihood of any right answer, where "none" competes with a logit of 0; and kinds."""
        texts = [fact_tokens(self.words, [*item.questions, *item.statements], item.title) for item in examples]
        encoded, start, losses = self.network.encode(sum(texts, [])), 0, []
        labelled: dict[int, str] = {}
        for item, own in zip(examples, texts, strict=True):
            middle, end = start + len(item.questions), start + len(own)
            chances = functional.pad(
                self.network.match(encoded[start:middle], encoded[middle:end]), (0, 1)
            ).log_softmax(1)
            losses += [
                -row[answers or [-1]].logsumexp(0)
                for row, answers in zip(chances, item.questions.values(), strict=True)
            ]
            labelled |= {middle + at: letter for at, letter in enumerate(item.kinds) if letter != UNKNOWN}
            start = end
        logits = self.network.kind_of(encoded)[list(labelled)]
        kinds = [[letter in "dD", letter in "cC", letter.isupper(), letter in "nN"] for letter in labelled.values()]
        weights = logits.new_tensor([3.0, 1.0, 1.0, 1.0])  # a defect is rare, and to miss one costs most
        targets = logits.new_tensor(kinds).view_as(logits)
        wrong = functional.binary_cross_entropy_with_logits(logits, targets, pos_weight=weights, reduction="sum")
        return torch.stack(losses).mean() + wrong / max(len(kinds), 8)
