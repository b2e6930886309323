"""Chat text made plain, and its sentences and words."""

import re
import string
import unicodedata

import ftfy

_PLAIN = str.maketrans(dict.fromkeys("‘’‚‛′´", "'") | dict.fromkeys("“”„‟", '"') | {"٫": ".", "٬": ","})
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[Ss]q\.)(?<!pprox\.)\s+|(?<=[a-z][!?])(?=[A-Za-z])")


def normalise(text: str) -> str:
    """`text` on one line, in NFKC, with ASCII digits, plain quotes and no invisible characters."""
    visible = "".join(c for c in text if c.isspace() or unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    composed = unicodedata.normalize("NFKC", visible.translate(_PLAIN)).translate(_PLAIN)
    return " ".join(re.sub(r"\d", lambda digit: str(int(digit.group())), composed).split())


def readable(text: str) -> str:
    """A message as the encoder can read it: normalised, with entities and mojibake undone, and emoji by name."""
    fixed = normalise(ftfy.fix_text(text, unescape_html=True))
    named = (f" {unicodedata.name(c, '').lower()} " if c > "\u2600" and _is_symbol(c) else c for c in fixed)
    return " ".join("".join(named).split())


def lower(text: str) -> str:
    """Lower the ASCII letters only: unlike `str.lower`, this keeps every position."""
    return text.translate(_LOWER)


def sentences(text: str) -> list[str]:
    """Split normalised text after its full stops, question marks and exclamation marks."""
    return [part for part in _SENTENCE_END.split(text) if part]


def words(text: str) -> list[str]:
    """The lower-case words and numbers of any script."""
    return re.findall(r"\d+(?:[.,]\d+)*|[^\W\d_]+(?:'[a-z]+)?", text.lower())


def _is_symbol(char: str) -> bool:
    return unicodedata.category(char) in ("So", "Sk")
