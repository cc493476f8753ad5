"""The errors that tracewh expects. Each message is one line that a user can act on."""


class TracewhError(Exception):
    """Base of every expected failure."""


class UsageError(TracewhError):
    """An argument makes no sense, whatever the warehouse holds."""


class RefusedError(TracewhError):
    """An input cannot be read. The message gives the cause; the caller adds the file's name."""


class NotAProfileError(RefusedError):
    """An input is no profile at all: passed over in a folder, refused when named directly."""


class UnreadKindError(NotAProfileError):
    """An input is no profile, but of a kind that is easily taken for one. In a folder, it is named with its cause."""


class QueryError(TracewhError):
    """A query failed or is not allowed."""


class DamageError(QueryError):
    """A stored file is missing, or is not as it was written."""


class BucketError(TracewhError):
    """A request to an object store failed."""
