"""Remove credentials, environments and the arguments of command lines, which no warehouse may keep.

- `keys` tells from a key's words whether its value is a credential: `hf_token` is, and `eos_token` is not.
- `forms` finds credentials that need no key, such as the password in a URL.
- `text` removes both kinds from free text.
- `commands` finds environments and command lines.
- `values` applies all these to JSON, and `tables` to the columns of Arrow tables.

Cleaning is slow, and few texts need it. So each module has a `HINT`: a pattern that matches every text that its
rules can change, also inside JSON. Arrow searches for the hints, with RE2, which has no look-ahead or look-behind.

After any change to the rules, raise `DERIVATIONS["secrets"]` in `versions.py`.
"""

from __future__ import annotations

from tracewh.derive.secrets.tables import from_facts, from_stored_rows
from tracewh.derive.secrets.text import from_text
from tracewh.derive.secrets.values import without_secrets
from tracewh.ingestors.base.api import Note

__all__ = ["from_facts", "from_stored_rows", "from_text", "note", "without_secrets"]


def note(count: int) -> Note:
    message = "captured environment variables, credentials and the arguments of command lines are not stored"
    return Note("info", "environment_dropped", message, count)
