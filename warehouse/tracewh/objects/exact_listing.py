"""List an S3 prefix with its keys exactly as they are.

obstore fails a whole page of a listing over one key that it cannot parse. It can start after a key, but cannot ask for
a smaller page, so the keys before that one are out of its reach. Here it only signs the request, with whatever
credentials it finds.
"""

from __future__ import annotations

import http.client
import ssl
import time
import urllib.error
import urllib.request
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote, unquote_plus, urlencode, urlsplit
from xml.etree import ElementTree

import obstore

from tracewh.objects import failures
from tracewh.objects.failures import Failure, Kind, RequestError
from tracewh.objects.settings import READ_SECONDS, RETRIES, TIMEOUTS

SIGNED_FOR = timedelta(minutes=15)


def exact_listing(store: Any, folder: str, is_deep: bool, request: str) -> tuple[list[dict[str, Any]], list[str]]:
    """The objects, as obstore would describe them, and the folders. `request` is for an error to name."""
    query = {"list-type": "2", "encoding-type": "url", "prefix": f"{folder}/" if folder else ""}
    query |= {} if is_deep else {"delimiter": "/"}
    objects, folders = [], []
    while True:
        page = _page(_signed(store, query), request)
        decoded = unquote_plus if _text(page, "EncodingType") == "url" else str
        objects += [
            {
                "path": decoded(_text(entry, "Key")),
                "size": int(_text(entry, "Size")),
                "last_modified": datetime.fromisoformat(_text(entry, "LastModified")),
                "e_tag": _text(entry, "ETag"),
            }
            for entry in page.iterfind("{*}Contents")
        ]
        folders += [decoded(_text(entry, "Prefix")).removesuffix("/") for entry in page.iterfind("{*}CommonPrefixes")]
        query["continuation-token"] = _text(page, "NextContinuationToken")
        if not query["continuation-token"]:
            return objects, folders


def _signed(store: Any, query: dict[str, str]) -> str:
    """obstore signs no query but that of the endpoint. What it appends to the endpoint lands behind the `#`."""
    bucket = urlsplit(obstore.sign(store, "GET", "", SIGNED_FOR))
    endpoint = f"{bucket.scheme}://{bucket.netloc.rpartition('@')[2]}{bucket.path}?{urlencode(query, quote_via=quote)}#"
    config: Any = {"aws_endpoint_url_s3": endpoint, "virtual_hosted_style_request": True}
    signer = obstore.store.S3Store(
        store.config["bucket"], config=config, client_options=TIMEOUTS | {"allow_http": True}, retry_config=RETRIES
    )
    return obstore.sign(signer, "GET", "", SIGNED_FOR)


def _page(url: str, request: str) -> ElementTree.Element:
    page = _tried(url)
    for _ in range(RETRIES["max_retries"]):
        if isinstance(page, Failure) and page.kind is Kind.PASSING:
            time.sleep(RETRIES["backoff"]["max_backoff"].total_seconds() / 2)
            page = _tried(url)
    if isinstance(page, Failure):
        raise RequestError(request, page)
    return page


def _tried(url: str) -> ElementTree.Element | Failure:
    try:
        status, body = _get(url)
        if status != 200:
            return failures.of_reply(status, body.decode(errors="replace"))
        page = ElementTree.fromstring(body)
    except ElementTree.ParseError:
        return failures.NOT_S3
    except urllib.error.URLError as error:
        return failures.UNTRUSTED if isinstance(error.reason, ssl.SSLCertVerificationError) else failures.UNREACHABLE
    except TimeoutError:
        return failures.TIMED_OUT
    except (OSError, http.client.HTTPException):
        return failures.CUT_OFF
    return page if page.tag.rpartition("}")[2] == "ListBucketResult" else failures.NOT_S3


def _get(url: str) -> tuple[int, bytes]:
    try:
        with urllib.request.urlopen(url, timeout=READ_SECONDS) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read()


def _text(element: ElementTree.Element, name: str) -> str:
    return element.findtext(f"{{*}}{name}", "")
