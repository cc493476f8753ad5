"""What a user can ask of a derivation. Each trace keeps these, so that it is derived alike the next time."""

from __future__ import annotations

import re

import msgspec

from tracewh.errors import UsageError


class DeriveOptions(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """None where nothing was said."""

    step_pattern: str | None = None
    """Empty for none, which takes an earlier one back."""
    steps: str | None = None
    """marked, to infer none; or auto."""

    @classmethod
    def checked(cls, step_pattern: str | None, steps: str | None) -> DeriveOptions:
        if steps not in (None, "auto", "marked"):
            raise UsageError(f"--steps must be auto or marked, not {steps!r}")
        try:
            re.compile(step_pattern or "")
        except re.error as error:
            raise UsageError(f"the step pattern is not a regular expression: {error}") from None
        return cls(step_pattern, steps)

    @property
    def pattern(self) -> re.Pattern[str] | None:
        return re.compile(self.step_pattern) if self.step_pattern else None

    def over(self, earlier: DeriveOptions) -> DeriveOptions:
        """These, and where they say nothing, the earlier ones."""
        said = {name: value for name, value in msgspec.structs.asdict(self).items() if value is not None}
        return msgspec.structs.replace(earlier, **said)
