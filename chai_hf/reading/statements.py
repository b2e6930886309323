"""A listing as the short statements that a question is matched against."""

import re
from functools import lru_cache

from chai_hf.reading.text import normalise, sentences

MAX_WORDS = 30
MAX_STATEMENTS = 300

# Also before a row of emoji or a hashtag, and where a break was lost: after a full stop with no space, or before a
# capital that only opens sentences.
_LINE_BREAK = re.compile(
    r"\s(?=[\U0001F300-\U0001FAFF]{2}|#[a-z]{3})|"
    r"[\n\r•*|]+|\s[-–]\s|(?<=[a-z]{2}[.!])(?=[A-Z][a-z])|(?<=[a-z)]) (?=(?:The|This|These|It|My|We|Everything|There"
    r"|Has|Comes|Includes|Please|Email|Call|Text|Asking|Selling|If|Thanks)\b(?! [A-Z]))"
)
_EDGES = re.compile(r"^(?:[ –+=_#.,;:!-]|[>~](?! ?\d))+|[ –~=_#>.,;:!-]+$")


@lru_cache(maxsize=256)
def statements(text: str) -> tuple[str, ...]:
    """The sentences of a description or a note. A long one is cut between clauses, or else between words."""
    pieces: list[str] = []
    for line in _LINE_BREAK.split(re.sub(r":\s*\n[\s*•-]*", ": ", text)):
        for sentence in sentences(normalise(line)):
            pieces += _cut(sentence.split())
    trimmed = (bare(piece) for piece in pieces)
    return tuple(dict.fromkeys(piece for piece in trimmed if re.search(r"\w", piece)))[:MAX_STATEMENTS]


def bare(text: str) -> str:
    """A passage without the marks around it. In ">30 kg" and "~2 years" the mark is part of the fact."""
    return _EDGES.sub("", normalise(text))


def _cut(words: list[str]) -> list[str]:
    pieces = []
    while len(words) > MAX_WORDS:
        cut = next((at for at in range(MAX_WORDS * 2 // 3, 3, -1) if words[at - 1][-1] in ",;"), MAX_WORDS * 2 // 3)
        pieces.append(" ".join(words[:cut]))
        words = words[cut:]
    return [*pieces, " ".join(words)]
