"""What each exit code means. It ends every command's help."""

from __future__ import annotations

import textwrap

COMMON = {
    0: "The command succeeded.",
    1: "The command failed, and the message says why.",
    2: "The command line was wrong, for example because of an unknown option or two options that conflict.",
}
OF_COMMAND = {
    "ingest": {
        0: "Every profile was added, or was in the warehouse already.",
        1: "At least one file was refused (the others were still added), or the command failed.",
    },
    "whatif": {0: "A prediction was made.", 3: "The profile does not allow a prediction; the output says why."},
    "sql": {1: "The query failed, or it tried to write."},
    "shell": {0: "The shell ended normally.", 1: "The warehouse could not be opened, or a piped query failed."},
    "mcp": {0: "The client closed the connection.", 1: "The server could not start, and the message says why."},
    "diff": {0: "The runs were compared, whichever is faster. Use `tracewh check` to fail on a regression."},
    "trend": {0: "The history was shown, even if it holds a regression."},
    "regressions": {0: "The list was shown, even if some regressions are open."},
    "check": {
        0: "The run passed.",
        1: "The run is a regression, or the command failed. With --strict, also when there is no verdict.",
        3: "There is no verdict, for example because the baseline has too few runs or too much noise.",
    },
    "prune": {1: "At least one run had to keep its events, or the command failed."},
    "copy": {1: "Something could not be copied (the rest was), or the command failed."},
    "verify": {
        0: "No damage was found, or --set-aside dealt with all of it.",
        1: "The warehouse is still damaged, or the command failed.",
    },
}


def epilog(command: str) -> str:
    """A paragraph that starts with \\b is printed as it is."""
    meanings = COMMON | OF_COMMAND.get(command, {})
    lines = (textwrap.fill(f"  {code}  {text}", 76, subsequent_indent=" " * 5) for code, text in meanings.items())
    return "\n".join(["\b", "Exit codes:", *lines])
