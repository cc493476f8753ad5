"""Delete the folders that commits have stopped using, and the files of the log that checkpoints cover."""

from __future__ import annotations

from contextlib import suppress

from tracewh.errors import DamageError
from tracewh.store import claims, log, log_files
from tracewh.store.checkpoints import compacted_up_to
from tracewh.store.interface import GoneError, Store
from tracewh.store.log import Span, State
from tracewh.store.log_files import Note

GRACE_SECONDS = 600.0
"""A stock shell holds no state, and fails if a file goes between its glob and its read. So files seldom go."""
RECENT_COMMITS = 16
FEW_FOLDERS = 4


def sweep(store: Store, is_patient: bool = True) -> None:
    """Nothing goes that a reader holds. With patience, what only moved stays for a while longer."""
    claims.clear_abandoned(store)
    state = log.current(store)
    horizon = log.oldest_in_use(store, state)
    aged = {span for span in state.present if not is_patient or _is_aged(store, state, span)}
    covers = [span for span in state.cover if span in aged and span.last < horizon]
    # The newest commit stays, as it is what readers hold.
    covered = {s for s in {*state.present, *state.twins} if s.first != state.head and any(c.covers(s) for c in covers)}
    notes = notes_of(store, {*due_commits(store, state), *(s for s in state.commits if s in aged or s in covered)})
    for span, note in notes.items():
        is_due = span.last <= horizon and (note.is_urgent or span in aged)
        if span in covered or (is_due and not _seem_deleted(store, note.folders)):
            store.delete_folders(*note.folders)
    # A removal stays until it is erased, as it is what tells the next writer to do so.
    if removals := [span for span, note in notes.items() if note.is_removal]:
        erased = compacted_up_to(store, state)
        covered -= {span for span in removals if span.last >= erased}
    # Oldest first, so that a shell never finds a trace's row without the later one that removed it.
    oldest_first = sorted(covered, key=lambda span: (span.last, span.first))
    store.retire([name for span in oldest_first for name in (span.twin, span.name)])


def due_commits(store: Store, state: State) -> list[Span]:
    """Each commit that is looked at costs a request to a bucket, so those of middle age wait for their turn."""
    recent = state.commits[-RECENT_COMMITS:]
    return [span for span in state.commits if span in recent or _is_aged(store, state, span)]


def notes_of(store: Store, commits: set[Span] | list[Span]) -> dict[Span, Note]:
    """Without those that another writer has just cleared away, and those that `verify` will name."""
    notes = {}
    for span in sorted(commits):
        with suppress(FileNotFoundError, GoneError, DamageError):
            notes[span] = log_files.note_of(store, span)
    return notes


def _seem_deleted(store: Store, folders: list[str]) -> bool:
    """One look spares each writer from deleting many folders again. Any that are left go when their commit does."""
    return len(folders) > FEW_FOLDERS and not store.listed(folders[-1])


def _is_aged(store: Store, state: State, span: Span) -> bool:
    return store.now() - state.present[span] > GRACE_SECONDS
