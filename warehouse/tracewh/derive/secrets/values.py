"""Remove secrets from JSON values, at any depth. Each function adds to `dropped` whatever lost something."""

from __future__ import annotations

import functools
import re
from typing import Any

import msgspec

from tracewh.derive.secrets import commands
from tracewh.derive.secrets.forms import REMOVED
from tracewh.derive.secrets.keys import Risk, is_credential, risk_of
from tracewh.derive.secrets.text import from_text

_DECODER = msgspec.json.Decoder(float_hook=float)
_FLAG = re.compile(r"--?[\w.-]+")
_NAME = re.compile(r"[\w .-]+")
# A key can hold a secret too, as a URL does. Most events have the same few keys.
_from_key = functools.lru_cache(maxsize=1 << 12)(from_text)


def without_secrets(value: Any, dropped: list[str]) -> Any:
    """A key whose value is a credential or an environment is left out. Of a command line, the program stays."""
    if isinstance(value, dict):
        return _from_object(value, dropped)
    if isinstance(value, list | tuple):
        return _from_list(list(value), dropped)
    return from_string(value, dropped) if isinstance(value, str) else value


def from_string(text: str, dropped: list[str]) -> str:
    """JSON stays valid, and is written anew only if it held a secret."""
    if text.lstrip().startswith(("{", "[", '"')):
        before = len(dropped)
        try:
            cleaned = without_secrets(_DECODER.decode(text), dropped)
        except (msgspec.ValidationError, RecursionError):
            # A number is too long or the nesting too deep. Cleaned as text, it might no longer be JSON.
            return text if _from_plain_text(text, dropped) == text else f'"{REMOVED}"'
        except msgspec.DecodeError:
            pass  # it is no JSON, and is cleaned like any other text
        else:
            return msgspec.json.encode(cleaned).decode() if len(dropped) > before else text
    return _from_plain_text(text, dropped)


def _from_plain_text(text: str, dropped: list[str]) -> str:
    if (cleaned := from_text(text)) != text:
        dropped.append(cleaned)
    return cleaned


def _from_object(value: dict[Any, Any], dropped: list[str]) -> dict[Any, Any]:
    # In {"name": "HF_TOKEN", "value": "..."}, the name is the value's key.
    name = next((item for key, item in value.items() if str(key).lower() in ("name", "key")), None)
    kept = {}
    for given_key, item in value.items():
        if (key := _from_key(str(given_key))) != str(given_key):
            dropped.append(key)
        risk = _risk_of_name(name) if key.lower() == "value" else risk_of(key)
        if is_credential(risk, item) or commands.is_environment(key, item):
            dropped.append(key)
        elif commands.is_command_with_arguments(key, item):
            dropped.append(key)
            kept[key] = from_text(commands.program_of(item if isinstance(item, str) else " ".join(map(str, item))))
        else:
            kept[key] = without_secrets(item, dropped)
    return kept


def _from_list(items: list[Any], dropped: list[str], is_in_list: bool = False) -> list[Any]:
    kept: list[Any] = []
    for position, item in enumerate(items):
        if item != REMOVED and is_credential(_risk_in_list(items, position, is_in_list), item):
            dropped.append(REMOVED)
            kept.append(REMOVED)
        elif isinstance(item, list | tuple):
            kept.append(_from_list(list(item), dropped, is_in_list=True))
        else:
            kept.append(without_secrets(item, dropped))
    return kept


def _risk_in_list(items: list[Any], position: int, is_in_list: bool) -> Risk:
    """The item before is a key if it is a flag, or the first of a pair."""
    before = items[position - 1] if position else None
    if isinstance(before, str) and _FLAG.fullmatch(before):
        return Risk.NONE if str(items[position]).startswith("--") else risk_of(before)
    risk = _risk_of_name(before) if len(items) == 2 else Risk.NONE
    # Outside a list of pairs, ["token", "position"] is more likely two names.
    return risk if is_in_list or risk is Risk.CERTAIN else Risk.NONE


def _risk_of_name(name: Any) -> Risk:
    return risk_of(name) if isinstance(name, str) and _NAME.fullmatch(name) else Risk.NONE
