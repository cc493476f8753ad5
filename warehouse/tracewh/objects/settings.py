"""The settings of requests. Those that could not be sent are refused here, as obstore would panic over them."""

from __future__ import annotations

import os
import re
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from tracewh.errors import BucketError

RETRIES: Any = {
    "max_retries": 6,
    "retry_timeout": timedelta(seconds=12),
    "backoff": {"init_backoff": timedelta(milliseconds=50), "max_backoff": timedelta(seconds=1), "base": 2},
}
READ_SECONDS = 60
TIMEOUTS: Any = {"connect_timeout": "5s", "read_timeout": f"{READ_SECONDS}s", "timeout": "1h"}
ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
HEADER_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION")


def s3_endpoint() -> str:
    """Empty for Amazon's."""
    variable = next((name for name in ENDPOINT_VARIABLES if name in os.environ), None)
    if variable and not _is_url(os.environ[variable]):
        raise BucketError(f"{variable} is no URL like https://host:9000; for Amazon's S3, unset it")
    return os.environ[variable] if variable else ""


def check_s3_headers() -> None:
    for variable in HEADER_VARIABLES:
        if not os.environ.get(variable, "").isprintable():
            raise BucketError(f"{variable} holds a line break or another control character")


def check_bucket(name: str) -> None:
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
        raise BucketError(f"{name!r} is no bucket's name, which has only letters, digits, '.', '-' and '_'")


def _is_url(text: str) -> bool:
    if not re.fullmatch(r"https?://[\w.~%!$&'()*+,;=:@/\[\]-]+", text, re.ASCII):
        return False
    try:
        parts = urlsplit(text)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:  # as for a port that is no number
        return False
