"""Why a request failed. A store's own words may hold a key's id or a signature, so they are never passed on.

obstore gives the status and the code only in the text of its errors, which ends with the error's structure, a field on
each line. Only whole lines of that are read, so that no name of a bucket, key or host can be mistaken for a cause.
"""

from __future__ import annotations

import enum
import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from tracewh.errors import BucketError


class Kind(enum.Enum):
    ABSENT = enum.auto()
    """The store says that there is no such key."""
    OBJECT = enum.auto()
    """Other objects may fare better."""
    PASSING = enum.auto()
    """Another try may fare better."""
    STORE = enum.auto()
    """It concerns all objects."""


class Failure(NamedTuple):
    kind: Kind
    cause: str
    status: int | None = None
    detail: str = ""

    def __str__(self) -> str:
        evidence = f"HTTP {self.status} {self.detail}".strip() if self.status else self.detail
        return f"{self.cause} ({evidence})" if evidence else self.cause


class RequestError(BucketError):
    def __init__(self, request: str, failure: Failure) -> None:
        super().__init__(request, failure)
        self.request, self.failure = request, failure

    def __str__(self) -> str:
        return f"cannot {self.request}: {self.failure}"


ODD_KEY = Failure(Kind.OBJECT, "no key with '//', a folder '.' or '..', or a control character can be used")
NOT_S3 = Failure(Kind.STORE, "the reply is not S3's: check AWS_ENDPOINT_URL")
CUT_OFF = Failure(Kind.PASSING, "the connection was cut off")
TIMED_OUT = Failure(Kind.PASSING, "the endpoint did not answer in time")
UNREACHABLE = Failure(Kind.PASSING, "the endpoint cannot be reached")
UNTRUSTED = Failure(Kind.STORE, "the endpoint's TLS certificate is not valid or not trusted")
NO_TLS = Failure(Kind.STORE, "the TLS handshake failed: is the endpoint plain http://?")
NO_CREDENTIALS = Failure(Kind.STORE, "no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
WRONG_CREDENTIALS = Failure(Kind.STORE, "the credentials are wrong or too old")
WRONG_REGION = Failure(Kind.STORE, "the bucket is in another region: set AWS_REGION")
DENIED = Failure(Kind.OBJECT, "access is denied: the credentials are wrong or lack a right")
NO_KMS_KEY = Failure(Kind.OBJECT, "its KMS key is disabled, missing or may not be used")
LOCKED = Failure(Kind.OBJECT, "an object lock forbids it")
FULL = Failure(Kind.STORE, "the store is full or over its quota")
UNAVAILABLE = Failure(Kind.PASSING, "the store is unavailable, also after several tries")
REFUSED = Failure(Kind.OBJECT, "the store refused the request")

BY_CODE = {
    "NoSuchKey|BlobNotFound|404": Failure(Kind.ABSENT, "there is no such object"),
    "NoSuchBucket|ContainerNotFound": Failure(Kind.STORE, "there is no such bucket"),
    "InvalidAccessKeyId|SignatureDoesNotMatch|InvalidToken|ExpiredToken|AuthenticationFailed": WRONG_CREDENTIALS,
    "RequestTimeTooSkewed": Failure(Kind.STORE, "this machine's clock differs too much from the store's"),
    "AuthorizationHeaderMalformed|PermanentRedirect|IllegalLocationConstraintException": WRONG_REGION,
    "InvalidObjectState|BlobArchived": Failure(Kind.OBJECT, "it is archived: restore it first"),
    r"KMS\..*": NO_KMS_KEY,
    "ObjectLocked|BlobImmutableDueToPolicy|RetentionPolicyNotMet": LOCKED,
    r"\w*QuotaExceeded|XMinioStorageFull": FULL,
    "SlowDown|InternalError|RequestTimeout": UNAVAILABLE,
    "AccessDenied": DENIED,
}
BY_START_OF_MESSAGE = {
    r"User: \S+ is not authorized to perform: kms:": NO_KMS_KEY,
    "Access Denied because object protected by object lock|Object is WORM protected": LOCKED,
}
"""These have no code of their own."""
BY_STATUS = {
    r"30\d": WRONG_REGION,
    "401": WRONG_CREDENTIALS,
    "403": DENIED,
    "404": Failure(Kind.OBJECT, "it was not found, but the reply does not say that the key is missing"),
    "501": Failure(Kind.STORE, "the store does not offer this request; a warehouse needs conditional puts"),
    "507": FULL,
    r"408|429|5\d\d": UNAVAILABLE,
}
BY_LINE = {
    "source: Missing(AccessKeyId|SecretAccessKey),": NO_CREDENTIALS,
    'store: "Config",': Failure(Kind.STORE, "one of the store's settings in the environment is not valid"),
    "inner: BareRedirect,": WRONG_REGION,
    r"error: InvalidCertificate\(": UNTRUSTED,
    r"error: (InvalidMessage|AlertReceived|PeerIncompatible)\(": NO_TLS,
    '"dns error",': UNREACHABLE._replace(detail="its name is not known"),
    "kind: Connect,|Connect,": UNREACHABLE,
    "kind: Timeout,": TIMED_OUT,
    r"Parse\(|source: (Invalid\w+Response|Header|Metadata) {": NOT_S3,
    "kind: (Request|Interrupted|Body|Decode),": CUT_OFF,
}
"""The first that fits counts."""

ISSUER_VARIABLES = ("AWS_METADATA_ENDPOINT", "AWS_CONTAINER_CREDENTIALS_FULL_URI")
USUAL_ISSUERS = re.compile(r"169\.254\.\d+\.\d+|metadata\.google\.internal")


def of_reply(status: int | None, body: str) -> Failure:
    """In the XML of an error, names are escaped."""
    code, message = _first(r"<Code>([\w.]{1,64})</Code>", body), _first("<Message>([^<]*)", body)
    return _of_code(status, code, message)


def of_obstore(error: Exception) -> Failure:
    structure = str(error).rpartition("\n\nDebug source:\n")[2]

    def field(pattern: str) -> str:
        return _first(rf"(?m)^ *{pattern},$", structure)

    if _issues_credentials(field(r"uri: Some\(\n *(\S+)")) or (field('store: "(S3)"') and field("uri: (None)")):
        return NO_CREDENTIALS  # of all requests to Amazon, only that for a role's credentials has its URL hidden
    if status := field(r"status: (\d+)"):
        return of_reply(int(status), field(r'body: (?:Some\(\n *)?"(.*)"'))
    if code := field(r'code: "([\w.]{1,64})"'):  # about one key of a deletion
        return _of_code(None, code, field('message: "(.*)"'))
    if structure.startswith("InvalidPath {"):
        return ODD_KEY._replace(detail=field('path: (".*")'))
    of_system = field(r"code: (\d+)")
    for pattern, failure in BY_LINE.items():
        if re.search(rf"(?m)^ *(?:{pattern})$", structure):
            return failure._replace(detail=os.strerror(int(of_system))) if of_system else failure
    variants = re.findall(r"(?m)^ *(?:source|inner|kind|error): ([A-Z]\w*)(?:,| {|\()$", structure)
    return Failure(Kind.STORE, "the request failed", detail=", ".join([type(error).__name__, *variants]))


def may_be_odd_key(of_listing: Failure) -> bool:
    """Over a control character, a store may also write bad XML, or fail."""
    return of_listing.cause in (ODD_KEY.cause, NOT_S3.cause) or of_listing.status == 500


def _of_code(status: int | None, code: str, message: str) -> Failure:
    fitting = (
        *(failure for pattern, failure in BY_START_OF_MESSAGE.items() if re.match(pattern, message)),
        *(failure for pattern, failure in BY_CODE.items() if re.fullmatch(pattern, code)),
        *(failure for pattern, failure in BY_STATUS.items() if re.fullmatch(pattern, str(status))),
        REFUSED,
    )
    return fitting[0]._replace(status=status, detail=code)


def _issues_credentials(url: str) -> bool:
    """Without keys in the environment, obstore asks the machine's or the container's service for some."""
    host = urlsplit(url).netloc
    named = {urlsplit(os.environ.get(variable, "")).netloc for variable in ISSUER_VARIABLES}
    return bool(host) and (host in named or bool(USUAL_ISSUERS.fullmatch(host)))


def _first(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else ""
