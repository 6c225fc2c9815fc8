"""A local stand-in for S3."""

import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qsl, unquote, urlsplit
from zlib import crc32

import pytest

PAGE = 2


class Bucket(BaseHTTPRequestHandler):
    """The working folder as the bucket `shop`."""

    allowed = ""
    """The only prefix that may be listed and read."""
    is_public = False
    """Whether requests must be unsigned."""

    def do_GET(self):
        url = urlsplit(self.path)
        bucket, _, key = unquote(url.path).lstrip("/").partition("/")
        query = dict(parse_qsl(url.query))
        is_allowed = (key or query.get("prefix", "")).startswith(self.allowed)
        if bucket != "shop" or not is_allowed or (self.is_public and "Authorization" in self.headers):
            self.answer(403, b"<Error><Code>AccessDenied</Code></Error>")
        else:
            self.answer(200, Path(key).read_bytes() if key else self.listing(query))

    def listing(self, query):
        # Consoles and Hadoop store an empty object for each folder.
        keys = sorted(path.as_posix() + "/" * path.is_dir() for path in Path().rglob("*"))
        keys = [
            key for key in keys if key.startswith(query.get("prefix", "")) and key > query.get("continuation-token", "")
        ]
        page = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(data)}</Size><ETag>{crc32(data)}</ETag></Contents>"
            for key, data in ((key, b"" if key.endswith("/") else Path(key).read_bytes()) for key in keys[:PAGE])
        )
        if len(keys) > PAGE:
            page += f"<IsTruncated>true</IsTruncated><NextContinuationToken>{keys[PAGE - 1]}</NextContinuationToken>"
        return f"<ListBucketResult>{page}</ListBucketResult>".encode()

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        for name in [each for each in os.environ if each.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "absent",
            "AWS_SHARED_CREDENTIALS_FILE": "absent",
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
        yield "s3://shop/"
        server.shutdown()
