"""Environments and command lines. Any part of them can be a credential, so only a program's name is kept."""

from __future__ import annotations

import os
import re
from typing import Any

from tracewh.derive.secrets.keys import words_of

HINT = r'(?i:env|command|cmd|argv)[^"]{0,24}"\s*:'

_ENVIRONMENT = re.compile(r"(?:.*_)?(?:envs?|envp|environ|environments?)(?:_?(?:vars?|variables?))?")
_COMMAND = re.compile(r"(?:.*_)?(?:commands?|cmd)(?:_?(?:line|args?|arguments))?|(?:.*_)?argv")
_ASSIGNMENT = re.compile(r"[A-Z][A-Z0-9_]*=")
_COMMAND_LINE = re.compile(
    r"(?:^|\s)(?:--?[a-z]|[A-Z][A-Z0-9_]*=)"  # a flag or a variable
    r"|^\.?/\S+\s"  # a program's path, and more
    r"|^(?:\S+\s+)?\S+\.(?:py|sh)\s+[^\s(]"  # a script with an argument, perhaps after its interpreter
)
_QUOTED_VARIABLE = re.compile(r"""(?:\S*env\s|\w+=).*=["']|\w+=["']""")


def is_environment(key: str, value: Any) -> bool:
    """One word, such as "environment": "prod", is a label and not a set of variables."""
    if _ENVIRONMENT.fullmatch(words_of(key)):
        return isinstance(value, dict | list) or "=" in str(value)
    is_list = isinstance(value, list) and len(value) > 1
    return is_list and all(isinstance(item, str) and _ASSIGNMENT.match(item) for item in value)


def is_command_with_arguments(key: str, value: Any) -> bool:
    if not _COMMAND.fullmatch(words_of(key)):
        return False
    return len(value.split()) > 1 if isinstance(value, str) else isinstance(value, list) and bool(value)


def from_process_name(name: str) -> str:
    """Some profilers name a process by its whole command line."""
    return program_of(name) if _COMMAND_LINE.search(name) else name


def program_of(command: str) -> str:
    words = (word for word in command.split() if "=" not in word and word[0] != "-" and os.path.basename(word) != "env")
    # A quoted value may hold spaces, and then there is no telling where it ends.
    return "" if _QUOTED_VARIABLE.match(command) else next(words, "")
