"""Folder markers, odd keys and failed requests, on servers that these tests start."""

import contextlib
import errno
import itertools
import os
import pickle
import re
import resource
import shutil
import socket
import ssl
import subprocess
import sys
import threading

import pytest

import tracewh
from support import command, s3, value
from support.jobs import write_kernels
from tracewh import objects
from tracewh.errors import BucketError
from tracewh.objects import Objects, at_once
from tracewh.store import cache

pytest.importorskip("obstore")
pytest.importorskip("moto")
NUMBERS = itertools.count(1)
LARGE = 11 * 2**20
"""Three parts."""


@pytest.fixture(scope="module")
def moto():
    with s3.moto() as port:
        yield port


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    if not s3.WEED:
        pytest.skip("no SeaweedFS")
    with s3.seaweed(tmp_path_factory.mktemp("weed")) as port:
        yield port


@pytest.fixture
def server(request):
    return request.getfixturevalue(getattr(request, "param", "moto"))


on_both = pytest.mark.parametrize("server", ["moto", "seaweed"], indirect=True)


@pytest.fixture(autouse=True)
def proxy(server, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setitem(objects.RETRIES, "max_retries", 1)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with s3.Proxy(server) as running:
        for name, setting in s3.environment(running.port).items():
            monkeypatch.setenv(name, setting)
        yield running


class Prefix:
    """An empty one, which is filled past the proxy."""

    def __init__(self, port, folder):
        self.port, self.folder, self.key = port, folder, f"p{next(NUMBERS)}"
        self.url = f"s3://{s3.BUCKET}/{self.key}"
        self.objects = Objects(self.url)

    def put(self, *names, content=b"", **options):
        for name in names:
            s3.request(self.port, "PUT", f"{self.key}/{name}", content, **options)

    def put_traces(self, *names, **options):
        for name in names:
            self.put(name, content=write_kernels(self.folder / "a.json", next(NUMBERS)).read_bytes(), **options)

    def ingest(self, *names):
        """The names that went in, and those that were refused, with the reasons."""
        report = tracewh.open(self.folder / "wh").ingest(*(f"{self.url}/{name}" for name in names or [""]), jobs=1)
        return (
            sorted(added.source.removeprefix(f"{self.url}/") for added in report.added),
            {left.source.removeprefix(f"{self.url}/"): left.reason for left in report.refused},
        )

    def unfinished_uploads(self):
        return s3.request(self.port, "GET", query=f"prefix={self.key}%2F&uploads=").count(b"<Upload>")


@pytest.fixture
def prefix(server, proxy, tmp_path):
    return Prefix(server, tmp_path)


def point_at(monkeypatch, endpoint):
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.setenv(name, endpoint)


def always(fault):
    return lambda method, path: fault


def at(part, fault):
    return lambda method, path: fault if part in path else None


def failure(function, *arguments):
    with pytest.raises(BucketError) as caught:
        function(*arguments)
    assert not re.search(f"{s3.KEY}|{s3.SECRET}|Signature=|\n", str(caught.value))
    return str(caught.value)


def sizes(found):
    return sorted((one.name, one.size) for one in found)


# Folder markers


@on_both
def test_folder_markers_are_no_files_but_empty_files_are(prefix):
    prefix.put("", "log/", "queries/", "traces/ab/", "log/000000000003.parquet", "kernel_classes.toml", "bare")
    store, at_top = prefix.objects, [("bare", 0), ("kernel_classes.toml", 0)]
    assert sizes(store.listed()) == [*at_top, ("log/000000000003.parquet", 0)]
    assert sizes(store.listed("log")) == [("log/000000000003.parquet", 0)]
    assert store.listed("queries") == store.listed("traces") == store.listed("traces/ab") == []
    assert sizes(store.top()[0]) == at_top
    assert [store.described(name) for name in ("", "log", "queries", "queries/", "traces/ab")] == [None] * 5
    assert store.described("bare").size == 0


def test_a_file_beside_a_marker_of_its_name_is_listed_once(prefix):
    prefix.put("empty", "empty/", "full/")
    prefix.put("full", "worded/", "worded/a", content=b"12")
    assert sizes(prefix.objects.listed()) == [("empty", 0), ("full", 2), ("worded/a", 2)]


@on_both
def test_a_folder_from_the_console_takes_a_warehouse(prefix, tmp_path):
    prefix.put("", "log/", "queries/")
    warehouse = tracewh.open(prefix.url)
    assert len(warehouse.ingest(write_kernels(tmp_path / "x.json", 1), jobs=1).added) == 1
    prefix.put("traces/", "traces/ab/", "batches/")
    assert (tracewh.open(prefix.url).verify().ok, value(warehouse, "SELECT count(*) FROM kernels")) == (True, 1)


@on_both
def test_ingest_asks_nothing_about_markers_and_empty_files(prefix, proxy):
    prefix.put("", "sub/", "none/", "sub/_SUCCESS")
    prefix.put_traces("sub/a.json")
    assert (prefix.ingest(), len(proxy.requests)) == ((["sub/a.json"], {}), 2)
    assert prefix.ingest("sub") == ([], {})


# One object among many


@pytest.mark.parametrize(
    ("server", "odd", "shown"),
    [
        ("moto", "m//x.json", "m/%2Fx.json"),
        ("moto", "/x.json", "%2Fx.json"),
        ("moto", "m/./x.json", "m/%2E/x.json"),
        ("moto", "m/../x.json", "m/%2E%2E/x.json"),
        ("moto", "m/c\x1b.json", "m/c%1B.json"),
        ("seaweed", "m/c\n.json", "m/c%0A.json"),
    ],
    indirect=["server"],
)
def test_an_odd_key_is_refused_alone_and_every_time(prefix, odd, shown):
    others = ["a.json", "m/!a b+é%41&.json", "m/x.json", "z.json"]
    prefix.put_traces(odd, *others)
    added, refused = prefix.ingest()
    assert (added, list(refused)) == (others, [shown])
    assert repr(f"{prefix.key}/{odd}") in refused[shown]
    assert prefix.ingest() == ([], refused)


def test_an_odd_key_that_is_named_is_refused_alone(prefix):
    prefix.put_traces("m//x.json", "a.json")
    added, refused = prefix.ingest("m//x.json", "a.json")
    assert (added, list(refused)) == (["a.json"], ["m/%2Fx.json"])


@pytest.mark.parametrize(("server", "odd"), [("moto", "x.json/"), ("seaweed", "x\x01.json")], indirect=["server"])
def test_a_key_that_a_listing_changes_is_not_lost_in_silence(prefix, odd):
    prefix.put_traces(odd, "a.json")
    added, refused = prefix.ingest()
    assert (added, ["it is listed, but" in reason for reason in refused.values()]) == (["a.json"], [True])


def test_odd_markers_and_odd_keys_in_a_warehouse_are_no_refusals(prefix):
    prefix.put("/", "m//", "m/./", "m/../")
    prefix.put_traces("a.json", "old/tracewh.json", "old//x.json")
    assert prefix.ingest() == (["a.json"], {})


@pytest.mark.parametrize(
    ("server", "odd"), [("moto", "log//x"), ("seaweed", "log/0500\t")], indirect=["server"], ids=["moto", "seaweed"]
)
def test_an_odd_key_in_a_listing_of_more_than_a_page(prefix, odd, proxy):
    names = [f"log/{number:04}" for number in range(1005)]
    at_once(lambda name: prefix.objects.put(name, b"x"), names)
    before = prefix.objects.listed("log")
    prefix.put(odd, "log/z\t", content=b"x")
    faults = iter([503])
    proxy.spoil = lambda method, path: next(faults, None) if "encoding-type" in path else None
    assert (prefix.objects.listed("log"), [one.name for one in before]) == (before, names)


def test_an_odd_key_in_a_whole_bucket(prefix):
    prefix.put("a//b", "c", content=b"x")
    whole = Objects(f"s3://{s3.BUCKET}")
    assert {f"{prefix.key}/a//b", f"{prefix.key}/c"} <= {one.name for one in whole.entries()}


def test_a_failure_while_listing_odd_keys_shows_no_signature(prefix, proxy):
    prefix.put("a//b")
    for fault, cause in [(403, "denied"), ("drop", "cut off"), ("cut", "cut off"), (s3.Reply(200, b"<p/>"), "not S3")]:
        proxy.spoil = at("encoding-type", fault)
        assert cause in failure(prefix.objects.listed)


def test_a_warehouse_with_stray_odd_keys_works(prefix, tmp_path):
    prefix.put("/x", "./x", "log//x", "queries/../x.sql", content=b"stray")
    warehouse = tracewh.open(prefix.url)
    warehouse.ingest(write_kernels(tmp_path / "x.json", 1), jobs=1)
    prefix.put("traces//x", "batches/./x", content=b"stray")
    assert (tracewh.open(prefix.url).verify().ok, value(warehouse, "SELECT count(*) FROM kernels")) == (True, 1)


def test_an_archived_object_is_refused_alone(prefix, tmp_path):
    prefix.put_traces("a.json", "z.json")
    prefix.put_traces("m.json", headers={"x-amz-storage-class": "GLACIER"})
    done = command("ingest", prefix.url, "-w", tmp_path / "wh", "--jobs", 1)
    assert re.search(rf"refused  {prefix.url}/m.json: .*archived.*403 InvalidObjectState", done.stderr)
    assert (done.returncode, "2 traces added" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(s3.error(403, "AccessDenied"), "denied"), (500, "HTTP 500"), ("drop", "cut off"), (404, "HTTP 404")],
)
@pytest.mark.parametrize("names", [[""], ["a.json", "m.json", "z.json"]], ids=["listed", "named"])
def test_an_object_that_fails_is_refused_alone_and_tried_again(prefix, proxy, fault, cause, names):
    prefix.put_traces("a.json", "m.json", "z.json")
    proxy.spoil = at("/m.json", fault)
    added, refused = prefix.ingest(*names)
    assert (added, list(refused), cause in refused["m.json"]) == (["a.json", "z.json"], ["m.json"], True)
    proxy.spoil = always(None)
    assert prefix.ingest(*names) == (["m.json"], {})


def test_a_prefix_goes_in_whose_own_name_may_not_be_read(prefix, proxy):
    prefix.put_traces("in/a.json")
    proxy.spoil = lambda method, path: 403 if path.endswith("/in") else None
    assert prefix.ingest("in") == (["in/a.json"], {})


@pytest.mark.parametrize(
    ("fault", "cause"), [(s3.error(400, "ExpiredToken"), "too old"), (503, "unavailable"), ("drop", "cut off")]
)
def test_a_failure_of_all_after_the_listing_is_one_error(prefix, proxy, fault, cause):
    prefix.put(*map(str, range(100)), content=b"x")
    proxy.spoil = lambda method, path: None if "list-type" in path else fault
    assert cause in failure(prefix.ingest)
    assert len({path for _, path in proxy.requests}) < 60


def test_no_right_to_read_any_object_is_one_refusal(prefix, proxy):
    prefix.put(*(f"in/{number}" for number in range(20)), content=b"x")
    proxy.spoil = at("/in/", s3.error(403, "AccessDenied"))
    _, refused = prefix.ingest("in/")
    assert (list(refused), bool(re.search("20 objects.*denied", refused["in"]))) == (["in"], True)


@pytest.mark.parametrize("server", ["seaweed"], indirect=True)
def test_a_wrong_secret_is_one_error(prefix, monkeypatch):
    prefix.put_traces("a.json")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    for name in ("", "a.json"):
        assert "credentials are wrong or too old (HTTP 403 SignatureDoesNotMatch)" in failure(prefix.ingest, name)


# Causes

WORDS = ["metadata", "credential", "redirect", "connect", "AccessDenied", "denied", "timeout", "NoSuchKey", "Connect"]
PHRASES = ["503 S", "api/token", "<Code>NoSuchKey</Code>", 'x",  status: 404,', "InvalidCertificate(", "Debug source:"]


@pytest.mark.parametrize("fault", [503, 418, "drop", s3.Reply(200, b"no XML")])
def test_no_name_has_a_say_in_the_cause(proxy, fault):
    proxy.spoil = always(fault)

    def causes(url, name):
        store = Objects(url)
        calls = [(store.read, name), (store.described, name), (store.put, name, b""), (store.delete, [name])]
        return [failure(*call).rpartition(f"{proxy.port}: ")[2] for call in [*calls, (store.listed, name)]]

    plain = causes("s3://team/a", "b")
    named = [(f"s3://ml-{word}/{word}", word) for word in WORDS] + [(f"s3://latest/{text}", text) for text in PHRASES]
    assert at_once(lambda pair: causes(*pair), [*named, ("s3://latest", "api/token")]) == [plain] * (len(named) + 1)


def test_a_name_that_the_store_repeats_has_no_say_either(prefix, proxy):
    proxy.spoil = always(s3.error(400, "Novel", "The key <Code>NoSuchKey</Code> Object is WORM protected is odd"))
    assert failure(prefix.objects.read, "a").endswith("the store refused the request (HTTP 400 Novel)")


@pytest.mark.parametrize("name", ["plain", "denied", "credentials"])
def test_create_tries_again_whatever_the_name(prefix, proxy, name):
    faults = iter([503, 503])
    proxy.spoil = lambda method, path: next(faults, None)
    assert Objects(f"{prefix.url}/{name}").create(name, b"mine")


def test_create_does_not_repeat_what_is_refused(prefix, proxy):
    proxy.spoil = lambda method, path: s3.error(400, "QuotaExceeded") if method == "PUT" else None
    assert ("quota" in failure(prefix.objects.create, "a", b""), len(proxy.requests)) == (True, 1)


@pytest.mark.parametrize(
    ("status", "code", "message", "cause"),
    [
        (403, "InvalidAccessKeyId", f"{s3.KEY} is unknown", "credentials are wrong"),
        (403, "SignatureDoesNotMatch", f"Signature=abc of {s3.KEY}", "credentials are wrong"),
        (403, "AccessDenied", "Access Denied", "access is denied"),
        (403, "AccessDenied", "User: arn:aws:iam::1:user/a is not authorized to perform: kms:Decrypt on it", "KMS"),
        (400, "KMS.DisabledException", "", "KMS"),
        (403, "RequestTimeTooSkewed", "", "clock"),
        (403, "QuotaExceeded", "", "quota"),
        (507, "XMinioStorageFull", "", "full"),
        (403, "AccessDenied", "Access Denied because object protected by object lock.", "object lock"),
        (400, "InvalidRequest", "Object is WORM protected and cannot be overwritten", "object lock"),
        (400, "AuthorizationHeaderMalformed", "", "AWS_REGION"),
        (501, "NotImplemented", "", "does not offer"),
        (503, "SlowDown", "", "unavailable"),
        (400, "Novel", "", "refused"),
    ],
)
def test_a_failure_names_the_operation_the_object_and_the_cause(prefix, proxy, status, code, message, cause):
    proxy.spoil, store = always(s3.error(status, code, message)), prefix.objects
    for verb, *call in [
        ("read", store.read, "a"),
        ("look up", store.described, "a"),
        ("write", store.put, "a", b""),
        ("write", store.put_if_absent, "a", b""),
        ("delete", store.delete, ["a"]),
        ("list", store.listed, "a"),
    ]:
        start = f"cannot {verb} {prefix.url}/a at 127.0.0.1:{proxy.port}"
        assert re.fullmatch(rf"{start}: .*{cause}.* \(HTTP {status} {code}\)", failure(*call))


def test_an_error_reaches_another_process(prefix, proxy):
    proxy.spoil = always(403)
    with pytest.raises(BucketError) as caught:
        prefix.objects.read("a")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_redirect_and_a_web_page_are_named(prefix, proxy):
    proxy.spoil, store = always(301), prefix.objects
    assert "AWS_REGION" in failure(store.read, "a")
    proxy.spoil = always(s3.Reply(200, b"<html><body>Sign in</body></html>"))
    for call in [(store.top,), (store.read, "a"), (store.put, "a", b""), (store.delete, ["a"]), (prefix.ingest,)]:
        assert "not S3" in failure(*call)


def test_a_dead_a_silent_and_a_plain_endpoint_are_named(proxy, monkeypatch):
    point_at(monkeypatch, f"http://127.0.0.1:{s3.free_ports(1)[0]}")
    assert "cannot be reached (Connection refused)" in failure(Objects("s3://team").read, "a")
    monkeypatch.setitem(objects.TIMEOUTS, "read_timeout", "100ms")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        point_at(monkeypatch, f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert "in time" in failure(Objects("s3://team").read, "a")
    monkeypatch.setitem(objects.TIMEOUTS, "read_timeout", "5s")
    monkeypatch.setitem(objects.RETRIES, "max_retries", 0)
    with answering(lambda connection: (connection.recv(4096), connection.sendall(b"HTTP/1.1 400 Bad\r\n\r\n"))) as port:
        point_at(monkeypatch, f"https://127.0.0.1:{port}")
        assert "TLS" in failure(Objects("s3://team").read, "a")


@contextlib.contextmanager
def answering(answer):
    """A port for one connection."""

    def serve():
        with listener.accept()[0] as connection, contextlib.suppress(OSError):
            answer(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


@pytest.mark.skipif(not shutil.which("openssl"), reason="no openssl")
def test_a_certificate_that_is_not_trusted_is_named(monkeypatch, tmp_path):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out own.pem -subj /CN=denied"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own.pem", tmp_path / "key.pem")
    monkeypatch.setitem(objects.RETRIES, "max_retries", 0)
    with answering(lambda connection: context.wrap_socket(connection, server_side=True)) as port:
        point_at(monkeypatch, f"https://127.0.0.1:{port}")
        assert "TLS certificate" in failure(Objects("s3://team").read, "a")


@pytest.mark.parametrize(
    ("variable", "setting"),
    [
        *(
            ("AWS_ENDPOINT_URL_S3", endpoint)
            for endpoint in ("", "127.0.0.1:1", "ftp://127.0.0.1:1", "http://127.0.0.1:99999", "http://127.0.0.1:1 ")
        ),
        ("AWS_ACCESS_KEY_ID", f"{s3.KEY}\n"),
        ("AWS_SESSION_TOKEN", f"{s3.SECRET}\n"),
        ("AWS_REGION", "us-east-1\r"),
    ],
)
def test_a_setting_that_cannot_be_sent_is_named(monkeypatch, variable, setting):
    monkeypatch.setenv(variable, setting)
    assert variable in failure(lambda: Objects("s3://team").read("a"))


def test_a_name_that_no_bucket_can_have():
    assert "bucket's name" in failure(lambda: Objects("s3://te`am/wh").read("a"))


def test_missing_credentials_are_named(monkeypatch, server):
    with s3.Proxy(server) as issuer:
        monkeypatch.setenv("AWS_METADATA_ENDPOINT", f"http://127.0.0.1:{issuer.port}")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        assert "AWS_SECRET_ACCESS_KEY" in failure(Objects, "s3://team")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        for fault in (s3.error(404, "NoSuchKey"), 403, "drop"):
            issuer.spoil = always(fault)
            assert "no credentials were found" in failure(Objects("s3://team").described, "a")


# Absence


@on_both
def test_only_a_missing_key_is_absent(prefix, proxy, tmp_path):
    def calls(store):
        return [(store.read, "a"), (store.described, "a"), (store.download, "a", tmp_path / "a"), (store.delete, ["a"])]

    assert [function(*arguments) for function, *arguments in calls(prefix.objects)] == [None] * 4
    for call in calls(Objects("s3://absent/wh")):
        assert "no such bucket (HTTP 404 NoSuchBucket)" in failure(*call)
    proxy.spoil = always(s3.Reply(404, b"<html>Not Found</html>"))
    for call in calls(prefix.objects):
        assert "HTTP 404" in failure(*call)


def test_a_missing_local_folder_or_file_is_no_missing_object(prefix, proxy, tmp_path):
    prefix.put("a", content=b"x")
    proxy.spoil = lambda method, path: shutil.rmtree(tmp_path / "cache")
    with pytest.raises(FileNotFoundError, match="cache"):
        prefix.objects.download("a", tmp_path / "cache" / "a")
    with pytest.raises(FileNotFoundError, match="nothing"):
        prefix.objects.put("a", tmp_path / "nothing")


def test_a_disk_that_takes_no_more_is_an_error_about_the_local_file(prefix, tmp_path):
    prefix.put("a", content=bytes(2**21))
    target, limits = tmp_path / "to" / "a", resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError) as caught:
            prefix.objects.download("a", target)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename, os.listdir(target.parent)) == (errno.EFBIG, str(target), [])


def test_a_download_that_is_cut_off_leaves_nothing(prefix, proxy, tmp_path, monkeypatch):
    monkeypatch.setitem(objects.RETRIES, "max_retries", 0)
    prefix.put("a", content=bytes(1000))
    proxy.spoil = always("cut")
    assert "cut off" in failure(Objects(prefix.url).download, "a", tmp_path / "to" / "a")
    assert os.listdir(tmp_path / "to") == []


# Writing and deleting


@on_both
@pytest.mark.parametrize("size", [0, 10, LARGE])
def test_put_and_download_give_what_a_listing_does(prefix, tmp_path, size):
    (tmp_path / "a").write_bytes(content := os.urandom(size))
    tag = prefix.objects.put("in/a", tmp_path / "a")
    (listed,), fetched = prefix.objects.listed(), prefix.objects.download("in/a", tmp_path / "b")
    assert (fetched.name, fetched.size, fetched.tag) == (listed.name, listed.size, listed.tag) == ("in/a", size, tag)
    assert (tmp_path / "b").stat().st_mtime == fetched.modified == pytest.approx(listed.modified, abs=1)
    assert ((tmp_path / "b").read_bytes() == content, '"' in tag) == (True, False)


@on_both
def test_delete_goes_on_past_a_name_that_is_gone(prefix):
    prefix.put("a", "z", "kept")
    prefix.objects.delete(["a", *(f"gone{number}" for number in range(1005)), "z"])
    prefix.objects.delete([])
    assert sizes(prefix.objects.listed()) == [("kept", 0)]


def refused_deletion(key, code):
    entry = f"<Error><Key>{key}</Key><Code>{code}</Code><Message>No.</Message></Error>"
    return s3.Reply(200, f"<DeleteResult>{entry}</DeleteResult>".encode())


def test_delete_goes_on_where_the_store_stops_at_a_name_that_is_gone(prefix, proxy):
    prefix.put("a", "z")
    faults = iter([refused_deletion(f"{prefix.key}/gone", "NoSuchKey")])
    proxy.spoil = lambda method, path: next(faults, None)
    prefix.objects.delete(["a", "gone", "z"])
    assert prefix.objects.listed() == []


def test_a_deletion_that_is_denied_is_named(prefix, proxy):
    proxy.spoil = always(refused_deletion(f"{prefix.key}/a", "AccessDenied"))
    assert re.match(rf"cannot delete {prefix.url}/a .*denied.*\(AccessDenied\)", failure(prefix.objects.delete, ["a"]))


@on_both
def test_an_upload_in_parts_that_fails_leaves_nothing(prefix, proxy):
    proxy.spoil = at("partNumber=2", s3.error(403, "QuotaExceeded"))
    assert "quota" in failure(prefix.objects.put, "a", bytes(LARGE))
    assert (prefix.objects.listed(), prefix.unfinished_uploads()) == ([], 0)


@on_both
def test_an_upload_in_parts_that_is_killed_leaves_only_hidden_parts(prefix, proxy):
    prefix.put("a", content=b"old")
    script = f"from tracewh.objects import Objects; Objects({prefix.url!r}).put('a', bytes({LARGE}))"

    def kill_at_the_end(method, path):
        if method == "POST" and "uploadId" in path:
            writer.kill()
            return "drop"

    proxy.spoil = kill_at_the_end
    with subprocess.Popen([sys.executable, "-c", script]) as writer:
        assert writer.wait(60) == -9
    assert (sizes(prefix.objects.listed()), prefix.unfinished_uploads()) == ([("a", 3)], 1)
