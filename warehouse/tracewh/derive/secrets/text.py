"""Remove credentials from free text: those with a known form, and the values of `key=`, `Key:` and `--key`."""

from __future__ import annotations

import re

from tracewh.derive.secrets import forms
from tracewh.derive.secrets.keys import Risk, is_credential, risk_of

_KEY = re.compile(
    r"""
    (?<![\w.%-])                                        # the start of a word, but not of XLA's %token
    (?:
        (?P<flag>--[\w.-]++) [ \t]++ (?![-=:])
      | (?P<key>(?i:(?:api|access|secret|private)[ ])? [\w.-]++)
        (?:\\*+["']\]?)?                                # the end of "key", or of environ['key']
        (?P<sign>[ \t]*+ (?:=(?!=)|:(?!:)) [ \t]*+)     # but not a == b, or C++'s a::b
    )
    """,
    re.VERBOSE | re.ASCII,
)
_OPENING_QUOTE = re.compile(r"""\\*+["']""")
_BRACKET = re.compile(r"[\[\]{}()]")
# A value without quotes ends before the next key. Otherwise it is one word, or after a colon the rest of the line.
_WORD = re.compile(r"(?:(?![,;&][\w.-]++=)\S)*+")
_REST_OF_LINE = re.compile(r"""(?:(?![,;] ?\\*+["']?[\w.-]++\\*+["']?:)[^\r\n])*+""")
_PUNCTUATION = ",;)}\"' "

_SAMPLE_LENGTH = 64
_CALL = re.compile(r"[\w.]+\(")
_PLAIN_WORD = re.compile(r"[A-Za-z]{1,12}\W*")


def from_text(text: str) -> str:
    text = forms.removed_from(text)
    kept, kept_until, position = [], 0, 0
    while key := _KEY.search(text, position):
        position = key.end()
        if span := _credential_after(key):
            kept += [text[kept_until : span[0]], forms.REMOVED]
            kept_until = position = span[1]
    return "".join(kept) + text[kept_until:]


def _credential_after(key: re.Match[str]) -> tuple[int, int] | None:
    """Where it starts and ends, if the key's value is one."""
    text, start = key.string, key.end()
    risk = risk_of(key["flag"] or key["key"])
    if risk is Risk.NONE:
        return None
    if quote := _OPENING_QUOTE.match(text, start):
        start, end = quote.end(), _closing_quote(text, quote)
        return (start, end) if is_credential(risk, text[start:end]) else None
    sign = key["sign"] or "="
    word = text[start : _end_of(_WORD, text, start, start + _SAMPLE_LENGTH)]
    # As in "token=tensor([5])", "first token: prefill" and "[with Token = int]".
    is_code_or_prose = _CALL.match(word) or (sign != "=" and _PLAIN_WORD.fullmatch(word))
    if not is_credential(risk, word) or (risk is Risk.POSSIBLE and is_code_or_prose):
        return None
    rest = _REST_OF_LINE if ":" in sign else _WORD
    return start, _end_of(rest, text, _after_brackets(text, start), len(text))


def _closing_quote(text: str, opening: re.Match[str]) -> int:
    """The same quote with as many backslashes, or the end of a text that is cut off."""
    closing = re.compile(r"(?<!\\)" + re.escape(opening[0])).search(text, opening.end())
    return closing.start() if closing else len(text)


def _after_brackets(text: str, start: int) -> int:
    """The end of the list or dictionary that begins at `start`, if one does."""
    if text[start] not in "[{(":
        return start
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] in "[{(" else -1
        if not depth:
            return bracket.end()
    return len(text)


def _end_of(value: re.Pattern[str], text: str, start: int, limit: int) -> int:
    """Punctuation at the end of a value belongs to the text around it."""
    match = value.match(text, start, limit)
    return start + len(match[0].rstrip(_PUNCTUATION)) if match else start
