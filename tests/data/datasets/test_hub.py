"""The Hub's client against a fake Hub on loopback.

It runs in a subprocess, because the client reads its endpoint at import time.
"""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gfsbench.data.datasets.catalog import CATALOG

FILES = {file.removeprefix("cs-tag/"): file.encode() for file in CATALOG["photo"].files}
FETCH_PROGRAM = """
import pathlib, sys, time
from gfsbench.data.datasets.catalog import CATALOG
from gfsbench.data.datasets.hub import fetch_from_hub
from gfsbench.errors import InputError

time.sleep = lambda seconds: print("slept", round(seconds))
try:
    fetch_from_hub(CATALOG["photo"], pathlib.Path(sys.argv[1]))
except InputError as error:
    print(error.code)
"""


def hash_blob(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class FakeHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, name = self.server, self.path.partition("/resolve/main/")[2]
        if "/tree/" not in self.path and not name:
            self.send_reply(404)
        elif self.headers["Authorization"] != "Bearer made-up":
            self.send_reply(401)
        elif not name:
            listing = [
                {"type": "file", "path": path, "size": len(content), "oid": hash_blob(content)}
                for path, content in hub.listed.items()
            ]
            self.send_reply(200, json.dumps(listing).encode())
        elif self.command == "GET" and hub.is_limited:
            hub.is_limited = False
            self.send_reply(429, RateLimit='"resolvers";r=0;t=280')
        else:
            headers = {"ETag": f'"{hash_blob(FILES[name])}"', "X-Repo-Commit": "0" * 40}
            self.send_reply(200, FILES[name], **headers)

    do_HEAD = do_GET

    def send_reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def run_fetch(tmp_path):
    def run(listed=FILES, is_limited=False):
        with ThreadingHTTPServer(("127.0.0.1", 0), FakeHubHandler) as hub:
            hub.listed, hub.is_limited = listed, is_limited
            threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
            environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")} | {
                "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
                "HF_HOME": str(tmp_path / "hf"),
                "HF_TOKEN": "made-up",
                "HF_HUB_DISABLE_TELEMETRY": "1",
                "no_proxy": "127.0.0.1",
            }
            command = [sys.executable, "-c", FETCH_PROGRAM, tmp_path]
            output = subprocess.check_output(command, env=environment, text=True)
            hub.shutdown()
        return output

    return run


def test_fetch_from_hub_sends_token_and_retries_after_rate_limit(run_fetch, tmp_path):
    assert run_fetch(is_limited=True) == "slept 281\n"
    assert {name: (tmp_path / "cs-tag" / name).read_bytes() for name in FILES} == FILES


def test_fetch_from_hub_rejects_checksum_mismatch(run_fetch):
    assert run_fetch(listed=FILES | {"Photo/Photo.csv": b"other"}) == "corrupt_download\n"
