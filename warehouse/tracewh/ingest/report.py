"""What an ingest did."""

from __future__ import annotations

from dataclasses import dataclass, field

from tracewh.ingest.options import Options
from tracewh.ingestors.base.api import Note
from tracewh.store.entries import Entry


@dataclass(frozen=True)
class Added:
    source: str
    run: str
    trace_id: str
    format: str
    notes: list[Note]
    """Its diagnostics."""
    replaced: bool
    """Whether it took the place of an earlier or partial copy."""
    joined: bool = False
    """Whether the run that was named for it already had a trace of its rank and format."""


@dataclass(frozen=True)
class LeftOut:
    source: str
    reason: str
    warning: str | None = None
    is_known_kind: bool = False
    """Whether it is of a kind that tracewh knows but does not read, such as an execution trace."""


@dataclass
class IngestReport:
    added: list[Added] = field(default_factory=list)
    skipped: list[LeftOut] = field(default_factory=list)
    """Captures that the warehouse holds already."""
    refused: list[LeftOut] = field(default_factory=list)
    passed_over: list[LeftOut] = field(default_factory=list)
    """Files in folders and archives that are no profile."""

    @property
    def runs(self) -> list[str]:
        """The runs that traces were added to."""
        return list(dict.fromkeys(trace.run for trace in self.added))

    @property
    def ok(self) -> bool:
        return not self.refused


def already_there(source: str, stored: list[Entry], options: Options, what: str = "it") -> LeftOut:
    entry = stored[0]
    differs = {
        "--run": options.run not in (None, entry.run),
        "--label": bool(options.labels.items() - entry.labels.items()),
        "--time": options.time not in (None, entry.time),
        "--step-pattern": options.derive.step_pattern not in (None, entry.options.step_pattern),
        "--steps": options.derive.steps not in (None, entry.options.steps or "auto"),
    }
    flags = " and ".join(flag for flag, is_different in differs.items() if is_different)
    warning = f"so {flags} changed nothing; use --replace, `tracewh label` or `tracewh refresh`"
    return LeftOut(source, f"{what} is already in run {entry.run}", warning if flags else None)
