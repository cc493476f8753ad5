"""Credentials that are known by their form alone, whatever key they have."""

from __future__ import annotations

import base64
import binascii
import re

REMOVED = "[removed]"

# How services begin their tokens.
_PREFIXES = (
    "gh[opsru]_|github_pat_|glpat-|glrt-|xox[a-z]-|xapp-|AIza|ya29[.]|nvapi-|pypi-AgE|wandb_v1_|sk_live_|dckr_pat_"
)
_CAMEL_CASE = r"(?:[A-Z][a-z]{2,}+[0-9]*+)++(?![A-Za-z0-9])"
_TOKENS = (
    rf"(?:{_PREFIXES})[\w-]{{16,}}",
    # TorchBench names its models as in hf_BlenderbotSmallForConditionalGeneration.
    rf"hf_(?!{_CAMEL_CASE})[A-Za-z0-9]{{30,}}",
    # Without a long run of letters and digits, it is a name such as sk-learn-pipeline.
    r"sk-[\w-]{0,60}?[A-Za-z0-9]{16}[\w-]*",
    r"A[KS]IA[A-Z0-9]{16,}",
    # A JSON Web Token
    r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]++\.[\w.-]*",
)

_USER_AND_PASSWORD = (
    # A password may hold a slash, but what follows the colon in http://host:80/a@b is a port.
    r"(?:[^\s/:@\"\[]*+:(?!\d+[/?,])[^\s\"@]{1,256}+@(?:[^\s/?,\"@]*+@)*|[^\s/?,\"]+@)"
)
# These too have an @: git@host, Azure's container@account, and an image's digest.
_NO_LOGIN_BEFORE, _NO_LOGIN_AFTER = r"(?<!abfs)(?<!abfss)(?<!wasb)(?<!wasbs)://(?!git@)", "(?!sha256:)"

# Each pattern, with what takes its place.
_FORMS = [
    (re.compile(pattern, re.ASCII), replacement)
    for pattern, replacement in (
        (r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)", REMOVED),
        (_NO_LOGIN_BEFORE + _USER_AND_PASSWORD + _NO_LOGIN_AFTER, f"://{REMOVED}@"),
        # Of a signed URL. Parameters such as access_token are known by their keys.
        (r"(?i)([?&](?:[a-z-]{1,20}-)?sig(?:nature)?=)[^\s&\"']+", rf"\1{REMOVED}"),
        (r"(?i)\b(bearer +)[\w.~+/=-]{6,}", rf"\1{REMOVED}"),
        (rf"(?<![A-Za-z0-9])(?:{'|'.join(_TOKENS)})", REMOVED),
    )
]
_BASIC = re.compile(r"(?i)\b(basic +)([a-z0-9+/]{4,}=*)", re.ASCII)

HINT = (
    rf"{_PREFIXES}|hf_[A-Za-z0-9]{{12}}|sk-|A[KS]IA|eyJ|PRIVATE KEY|:\\?/\\?/[^ ]*@"
    r"|(?i:sig(?:nature)?[=\\]|bearer |basic )"
)


def removed_from(text: str) -> str:
    for pattern, replacement in _FORMS:
        text = pattern.sub(replacement, text)
    return _BASIC.sub(lambda match: match[1] + REMOVED if _is_login(match[2]) else match[0], text)


def _is_login(encoded: str) -> bool:
    """HTTP's Basic is followed by user:password in Base64, and that in "Basic Block" is not."""
    try:
        login = base64.b64decode(encoded + "==").decode()
    except (binascii.Error, UnicodeDecodeError):
        return False
    return ":" in login and login.isprintable()
