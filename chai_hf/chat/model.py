"""`ChatModel`: one client, and its three jobs."""

import warnings
from collections.abc import MutableMapping, Sequence
from functools import partial
from typing import Any

from chai_hf.chat.check import check
from chai_hf.chat.client import ChatClient, together
from chai_hf.chat.reader import ChatReader, RecentReadings
from chai_hf.chat.write import write
from chai_hf.speaking.guard.screening import Slate
from chai_hf.speaking.proposers import Draft, Task, as_draft


class ChatModel(ChatClient):
    """A chat model that reads the buyer, writes the reply and checks it. Pass it to the pipeline as `chat_model=`.

    The critic and the rules on prices still decide. A reply takes three requests at most, and where one fails, the
    local part does that job. The arguments are those of `ChatClient`.
    """

    def reader(self, local: Any, readings: MutableMapping[str, str] | None = None) -> ChatReader:
        """A reader that keeps its readings in `readings`, or else in memory."""
        return ChatReader(self, local, RecentReadings() if readings is None else readings)

    def drafts(self, tasks: Sequence[Task]) -> list[Draft]:
        """A draft for each task. Strict wording allows none of a chat model's own words, so it is not asked."""
        free = [task for task in tasks if task.wording != "strict"]
        answers = iter(together(partial(write, self), free, [task.ranked_moves() for task in free]))
        return [Draft() if task.wording == "strict" else as_draft(next(answers)) for task in tasks]

    def screen(self, slates: Sequence[Slate]) -> None:
        """Judge each slate's utterances. After a fault those in English are left for the local guard."""
        asked = [(slate, worded) for slate in slates if (worded := slate.unjudged())]
        states, cases = [slate.maker.state for slate, _ in asked], [list(worded.values()) for _, worded in asked]
        for (slate, worded), reasons in zip(asked, together(partial(check, self), states, cases), strict=True):
            if isinstance(reasons, Exception):
                warnings.warn(f"{reasons}; the local guard is used", RuntimeWarning, stacklevel=2)
                slate.fallbacks.append("check")
                for key, (utterance, _) in worded.items():
                    if utterance.whole and utterance.whole.locale.partition("_")[0] != "en":
                        slate.judge(key, "is in a language that the local guard cannot check")
            else:
                for key, reason in zip(worded, reasons, strict=True):
                    slate.judge(key, reason)
