"""Ask a bucket for captures. What fails for one object is a refusal, and what fails for all stays an error."""

from __future__ import annotations

from pathlib import Path

from tracewh.errors import RefusedError
from tracewh.objects import Object, Objects
from tracewh.objects.failures import Kind, RequestError

MOST_ALIKE = 5
NOT_THERE = "it is listed, but not there: it was just removed, or its key has a control character or a '/' at an end"


def look_up(objects: Objects, key: str, is_folder: bool) -> list[Object]:
    """The object of that key, or else all under it. The rights may allow only one of the two questions."""
    refusal = None
    try:
        if not is_folder and (single := objects.described(key)):
            return [single]
    except RequestError as error:
        refusal = _refusal(objects, error)
    try:
        if entries := objects.entries(key):
            return entries
    except RequestError as error:
        raise refusal or _refusal(objects, error, "it cannot be listed: ") from None
    if refusal:
        raise refusal
    objects.check_store()
    return []


def fetch(objects: Objects, name: str, target: Path) -> Object | RefusedError:
    try:
        return objects.download(name, target) or RefusedError(NOT_THERE)
    except RequestError as error:
        return _refusal(objects, error)


def refusal_of_all(fetched: list[Object | RefusedError]) -> RefusedError | None:
    """One in place of many that are alike, as without the right to read."""
    reasons = [str(one) for one in fetched if isinstance(one, RefusedError)]
    if len(reasons) == len(fetched) > MOST_ALIKE and len(set(reasons)) == 1:
        return RefusedError(f"all {len(reasons):,} objects to be fetched fail alike: {reasons[0]}")
    return None


def _refusal(objects: Objects, error: RequestError, start: str = "") -> RefusedError:
    """Raises an error that is not about this object alone."""
    if error.failure.kind is Kind.STORE:
        raise error
    if error.failure.kind is Kind.PASSING:
        objects.check_store()
    return RefusedError(f"{start}{error.failure}")
