"""S3 servers on loopback, and a proxy that counts, delays and spoils requests.

SeaweedFS, from `weed` on PATH or in TRACEWH_WEED, checks credentials. Without it, moto's server stands in.
"""

import contextlib
import http.client
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import quote
from xml.sax.saxutils import escape

WEED = shutil.which(os.environ.get("TRACEWH_WEED", "weed"))
BUCKET, KEY, SECRET = "team", "AKIDOFTHETESTS", "secret-of-the-tests"


def environment(port):
    """It leaves nothing to be looked up elsewhere."""
    keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": "us-east-1"}
    return keys | dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"), f"http://127.0.0.1:{port}")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def _serving(arguments, port, **options):
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as server:
        try:
            deadline = time.monotonic() + 90
            while not _answers(port):
                assert server.poll() is None and time.monotonic() < deadline, f"{arguments[0]} did not start"
                time.sleep(0.1)
            yield
        finally:
            server.kill()


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def moto():
    (port,) = free_ports(1)
    with _serving([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], port):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("PUT", f"/{BUCKET}")
            assert connection.getresponse().status == 200
        yield port


@contextlib.contextmanager
def seaweed(folder):
    parts = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(parts, free_ports(len(parts))))
    options = ["-dir", str(folder), "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-s3", "-master.telemetry=false"]
    options += ["-master.volumeSizeLimitMB=64", "-volume.max=32", "-s3.port.iceberg=0"]
    options += [f"-{name}={port}" for name, port in ports.items()]
    with _serving([WEED, "server", *options], ports["s3.port"], env=os.environ | environment(0), cwd=folder):
        master = f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
        order = f"s3.bucket.create -name {BUCKET}\n".encode()
        subprocess.run([WEED, "shell", master], input=order, check=True, timeout=60, capture_output=True, cwd=folder)
        _await_a_volume(ports["s3.port"])
        yield ports["s3.port"]


def request(port, method, key="", body=b"", query="", headers=None):
    """A signed request for a key exactly as it is, also one that obstore would change or refuse."""
    from botocore.auth import S3SigV4Auth  # it comes with moto
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    path = f"/{BUCKET}/{quote(key)}{'?' if query else ''}{query}"
    signed = AWSRequest(method, f"http://127.0.0.1:{port}{path}", headers, body)
    S3SigV4Auth(Credentials(KEY, SECRET), "s3", "us-east-1").add_auth(signed)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, path, body, dict(signed.headers))
        reply = connection.getresponse()
        assert reply.status < 300, reply.read()
        return reply.read()


def _await_a_volume(port):
    """Soon after its start, SeaweedFS fails puts that come together, for some seconds."""
    keys = [f"ready{number}" for number in range(32)]
    for _ in range(30):
        with contextlib.suppress(AssertionError), ThreadPoolExecutor(16) as threads:
            list(threads.map(lambda key: request(port, "PUT", key, os.urandom(1 << 16)), keys))
            list(threads.map(lambda key: request(port, "DELETE", key), keys))
            return
    raise AssertionError("SeaweedFS stores nothing")


class Reply(NamedTuple):
    status: int
    body: bytes = b""


def error(status, code, message="It failed."):
    return Reply(status, f"<Error>\n<Code>{code}</Code><Message>{escape(message)}</Message></Error>".encode())


class Proxy(ThreadingHTTPServer):
    """`spoil` gets each request's method and path, and may answer with a fault.

    That is a status or a `Reply` in place of the server's, "drop" for no request, "lose" for no reply, "cut" for half
    of its body, or "unconditional".
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Forwarding)
        self.upstream, self.port = port, self.server_address[1]
        self.spoil, self.delay, self.requests, self.received = lambda method, path: None, 0, [], 0
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that was killed leaves in the middle of a request."""


class _Forwarding(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.requests.append((self.command, self.path))
        time.sleep(proxy.delay)
        fault = proxy.spoil(self.command, self.path)
        fault = Reply(fault) if isinstance(fault, int) else fault
        is_made_up = isinstance(fault, Reply)
        status, headers, content = (fault.status, [], fault.body) if is_made_up else self._upstream(fault, body)
        if fault in ("drop", "lose"):
            self.close_connection = True
            return
        proxy.received += len(content)
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("connection", "transfer-encoding") and (
                name.lower() != "content-length" or self.command == "HEAD"
            ):
                self.send_header(name, value)
        if self.command != "HEAD" or not headers:
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if fault == "cut":
            content, self.close_connection = content[: len(content) // 2], True
        if self.command != "HEAD":
            self.wfile.write(content)

    def _upstream(self, fault, body):
        if fault == "drop":
            return 0, [], b""
        headers = {k: v for k, v in self.headers.items() if fault != "unconditional" or k.lower() != "if-none-match"}
        # moto checks a condition and then writes, which is not one step.
        turn = _ONE_AT_A_TIME if "If-None-Match" in self.headers else contextlib.nullcontext()
        with turn, contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream)) as connection:
            connection.request(self.command, self.path, body, headers)
            reply = connection.getresponse()
            return reply.status, reply.getheaders(), reply.read()

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = forward


_ONE_AT_A_TIME = threading.Lock()
