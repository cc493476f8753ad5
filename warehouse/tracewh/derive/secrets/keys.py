"""Tell from the words of a key, and where they leave doubt from its value, whether that is a credential."""

from __future__ import annotations

import enum
import functools
import re
from typing import Any

# A token or a key is a credential if the word before it says what it is for, or which service it opens.
_PURPOSES = "access|account|api|auth|bearer|encryption|license|private|refresh|secret|security|session|signing"
_SERVICES = (
    "admin|anthropic|app|aws|azure|bot|client|comet|gh|github|gitlab|hf|hub|huggingface|master|ngc|oauth|openai|"
    "slack|ssh|subscription|vault|wandb"
)
_LOGINS = "admin|database|db|ftp|mysql|pg|proxy|redis|smtp|user"
_OWNER = rf"(?:{_PURPOSES}|(?:^|_)(?:{_SERVICES}|azure_storage))_?"
_PASSWORDS = "password|passwd|passphrase|secret|credential|creds|authorization"
_AMBIGUOUS = "token|auth|cookie|jwt|pwd"

# These are searched for in a key's words, in snake case.
_CERTAIN = re.compile(
    rf"(?:{_PASSWORDS})s?(?:_|$)|{_OWNER}(?:token$|pat$|keys?(?:_id)?$)|(?:^|_)(?:{_LOGINS})_?(?:pass|pwd)$"
)
_POSSIBLE = re.compile(rf"(?:{_AMBIGUOUS})$|cookies$|{_OWNER}(?:token|key)s?(?:_|$)")
_ABOUT_A_CREDENTIAL = re.compile(r"_(?:count|dir|env|file|ids|len|length|name|path|size|type|var|py|cc|cpp|cu|h)$")
_TOKEN_OF_A_MODEL = re.compile(
    r"(?:^|_)(?:bos|eos|eot|pad|padding|unk|sep|cls|mask|special|start|end|stop|first|last|next|prev|new|per|"
    r"input|output|prompt|draft|image|audio|video)_?token$"
)

_BETWEEN_WORDS = r"(?:[^a-z0-9]|\\[nrt]|\\u[0-9a-f]{4})*"  # with JSON's escapes
HINT = (
    rf"(?i:{_PASSWORDS}|(?:{_AMBIGUOUS}|cookies)[0-9_.-]*[^a-z0-9_.-]"
    rf"|(?:{_PURPOSES}|{_SERVICES}|storage){_BETWEEN_WORDS}(?:token|key|pat[^h])"
    rf"|(?:{_LOGINS}){_BETWEEN_WORDS}pass)"
)

_WORD_BREAK = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NOTHING = ("", "none", "null", "true", "false")
_ORDINARY_TEXT = re.compile(
    r"(?!.*\d{16})[\W\d]{1,64}(?:[mnuµ]?s\W*)?"  # numbers: 17, [1, 2], 12.5 ms
    r"|0x[0-9a-f]{1,16}"  # an address
    r"|<[^<>]{1,40}>|\[[A-Z]{1,10}\]"  # a special token: </s>, [CLS]
    r"|(?:/[a-z0-9_.-]{1,40})+"  # a folder, as under PWD
)


class Risk(enum.Enum):
    """Whether the value under a key is a credential."""

    NONE = enum.auto()
    POSSIBLE = enum.auto()
    """It depends on the value, as for `token`."""
    CERTAIN = enum.auto()


@functools.lru_cache(maxsize=1 << 12)
def words_of(key: str) -> str:
    """In snake case: HFToken, hf.token and HF-TOKEN are all hf_token."""
    return _WORD_BREAK.sub("_", key).lower().strip("_")


@functools.lru_cache(maxsize=1 << 12)
def risk_of(key: str) -> Risk:
    words = words_of(key).rstrip("0123456789_")
    if _ABOUT_A_CREDENTIAL.search(words) or _TOKEN_OF_A_MODEL.search(words):
        return Risk.NONE
    if _CERTAIN.search(words):
        return Risk.CERTAIN
    return Risk.POSSIBLE if _POSSIBLE.search(words) else Risk.NONE


def is_credential(risk: Risk, value: Any) -> bool:
    """A list or dictionary is one if any value in it is."""
    if risk is Risk.NONE or value is None or isinstance(value, bool):
        return False
    if isinstance(value, dict | list | tuple):
        return any(is_credential(risk, item) for item in (value.values() if isinstance(value, dict) else value))
    if isinstance(value, str):
        return value.lower() not in _NOTHING and (risk is Risk.CERTAIN or not _ORDINARY_TEXT.fullmatch(value))
    return risk is Risk.CERTAIN
