"""A file's bytes as text."""

import json
import re

from chai_hf.data.options import Options

# What other encodings look like when read as Windows-1252: undefined bytes, long runs of accents, a capital or a
# symbol inside a word, the Macintosh euro sign, and UTF-8.
_NOT_WESTERN = re.compile(
    r"\ufffd|[À-ÿ]{4}|[a-z][À-ÖØ-ÞŽŠŒŸ‚ƒ†‡ˆ‰]|[A-Za-z][³¹¿±¶¼¾¢¤¥„][a-z]|(?<![A-Z])Û|[ÂÃ][\xa0-¿]|â[€‚]|ðŸ"
)


def decode(data: bytes, options: Options, notes: list[str]) -> str:
    """Unicode, the encoding given, or Windows-1252 with a note, as text with Unix line ends."""
    fix = f"save the file as UTF-8, or name its encoding, as in {options.example('encoding', 'cp1251')}"
    encoding = options.encoding or json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"{options.name('encoding')}: {encoding!r} is unknown; use a name such as 'cp1252'") from None
    except UnicodeDecodeError as error:
        text = data.decode("cp1252", "replace")
        if options.encoding or encoding != "utf-8" or _NOT_WESTERN.search(text):
            line = data[: error.start].decode(encoding, "replace").count("\n") + 1
            raise ValueError(f"line {line}: not valid {encoding} text; {fix}") from None
        notes.append(f"not UTF-8, so read as Windows-1252 (if accents look wrong, give {options.name('encoding')})")
    text = text.rstrip("\x00\x1a")
    if "\x00" in text:
        raise ValueError(f"this is not a text file; give CSV, JSON, JSON Lines, Parquet or .xlsx, or {fix}")
    return re.sub(r"(?m)^\ufeff+", "", re.sub(r"\r+\n|\r", "\n", text))
