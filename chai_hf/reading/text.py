"""Chat text made plain, and its sentences and words."""

import re
import string
import unicodedata

import ftfy
import quotequail

_PLAIN = str.maketrans(dict.fromkeys("‘’‚‛′´", "'") | dict.fromkeys("“”„‟", '"') | {"٫": ".", "٬": ","})
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b(?:[Ss]q|St|Pt|Mt|Dr|Mr|vs)\.)(?<!pprox\.)(?<!\b[Ii]ncl\.)(?<!\be\.g\.)\s+"
    r"|(?<=[a-z][!?])(?=[A-Za-z])|(?<=[。！？])\s*|(?<=[^\x00-\u2e7f][!?])"
)
_QUOTED = re.compile(r"\s*>(?:[>\s]|[^\W\d_]|$)")
_FLATTENED = re.compile(r" (On (?:(?! On ).){6,120} wrote:) (?=>)")
_MOST_LINES, _LONGEST_LINE = 100, 160
"""How much is searched for the start of a quoted e-mail. quotequail's patterns are slow on long lines."""


def own_words(text: str) -> str:
    """A message less the earlier e-mail that it quotes. The writer's lines between and below `>` lines stay."""
    if "\n" not in text and ">" not in text:
        return text
    lines = _FLATTENED.sub(r"\n\1\n", text).strip().splitlines()
    mail = quotequail.unwrap("\n".join(line[:_LONGEST_LINE] for line in lines[:_MOST_LINES])) or {}
    top = len(mail.get("text_top", "").splitlines())
    marked = [at for at, line in enumerate(lines[top : top + 6], top) if line.startswith(">")]
    if mail.get("type") == "reply" and marked:
        lines[top : marked[0]] = [""]
        lines = [line for line in lines if not line.startswith(">")]
    elif _is_mail(mail):
        del lines[top:]
    own = [line for line in lines if not _QUOTED.match(line)]
    return text if own == text.strip().splitlines() else "\n".join(own).strip()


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


def _is_mail(found: dict[str, str]) -> bool:
    """Lines such as "On the ad you wrote:", or "From: 5pm" and "To: 7pm", only look like the start of an e-mail."""
    if found.get("type") == "forward":
        return "subject" in found or "@" in found.get("from", "") or not found.keys() & {"from", "to", "date"}
    return any(map(str.isdigit, found.get("date", "")))


def _is_symbol(char: str) -> bool:
    return unicodedata.category(char) in ("So", "Sk")
