"""A seller whose choices the tests of the terminal and the demo can foresee."""

import threading

from support import ROOT
from transformers import pipeline

from chai_hf import Amount, Question, Reading

SCRIPT = {
    "150, and I'll pay for delivery": Reading(amounts=[Amount(150)], conditions=["delivery"]),
    "Can you come at 7?": Reading(questions=[Question("arrange")]),
    "I'm by the door": Reading(questions=[Question("arrange")]),
    "Seven suits me.": Reading(),
    "For you, 100.": Reading(amounts=[Amount(100)]),
    "ok deal": Reading("take"),
}


class SteadySeller:
    """A real pipeline with a known taste: it takes $150 or more, and otherwise offers its ask formally."""

    def __init__(self):
        self.pipeline = pipeline("chai-negotiation", model=str(ROOT / "tests/stored/1/merged"), backend="plain")
        shipped = self.pipeline.reader
        self.reader = self.pipeline.reader = lambda turn, context: SCRIPT.get(turn.content) or shipped(turn, context)
        self.may_answer, self.heard = threading.Event(), None
        self.may_answer.set()

    def __call__(self, dialogue, **options):
        self.may_answer.wait()
        self.heard = dialogue
        if dialogue["messages"][-1]["content"] == "Break down":
            raise RuntimeError("out of memory")
        reply = self.pipeline(dialogue, num_utterances=1, **options)
        reply["candidates"][0]["tactic"] = "<b>warm"
        return reply | max(reply["candidates"], key=self.taste)

    @staticmethod
    def taste(candidate):
        takes = (candidate["agreed_price"] or 0) >= 150
        return takes, candidate["price"] or 0, (candidate["type"] == "offer") != takes
