"""What a backend's rounding costs in validation loss, against a plain forward pass in fp32."""

import torch

from benchmarks.workload import load_seller, parser
from chai_hf.data.load import read_dialogues
from chai_hf.model.proposer.adapter import merged_copy
from chai_hf.model.proposer.backends.tree import Node
from chai_hf.model.proposer.prompt import IGNORED
from chai_hf.training.proposer.train import lessons


@torch.no_grad()
def main() -> None:
    """Print both losses."""
    arguments = parser(__doc__)
    arguments.add_argument("--dialogues", type=int, default=60)
    args = arguments.parse_args()
    seller = load_seller(args)
    plain, backend = merged_copy(seller.model.language_model, torch.float32), seller.proposer.backend
    rows = read_dialogues(args.dataset, "validation")[0][: args.dialogues]
    totals, count = torch.zeros(2), 0
    for lesson in lessons(rows, seller.proposer.prompter):
        tokens, labels = (torch.tensor(lesson[name], device=seller.device) for name in ("input_ids", "labels"))
        line = Node(None, len(tokens))
        ours = backend.logits(backend.open([line], [])([(line, lesson["input_ids"])]))
        for at, logits in enumerate((plain(tokens[None]).logits[0], ours)):
            totals[at] += torch.nn.functional.cross_entropy(logits[:-1], labels[1:], reduction="sum").item()
        count += int((labels != IGNORED).sum())
    exact, rounded = (totals / count).tolist()
    print(f"{count} tokens: fp32 {exact:.4f}, {backend.name} {rounded:.4f} ({rounded / exact - 1:+.2%})")


if __name__ == "__main__":
    main()
