import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from beam_fmt.images import web
from tests.storage.servers import *  # noqa: F403


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append(self)
        self.server.paths.append(self.path)
        page = self.server.pages.get(self.path.partition("?")[0], 404)
        if isinstance(page, list):
            page = page.pop(0)
        with contextlib.suppress(OSError):
            if callable(page):
                page(self)
            elif isinstance(page, bytes):
                self.answer(200, page)
            elif isinstance(page, str):
                self.answer(302, Location=page)
            else:
                self.answer(page)

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """A page is content, a status, where to redirect to, a function, or a list of them in turn."""

    request_queue_size = 256

    def __init__(self, host):
        super().__init__((host, 0), Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.pages, self.requests, self.paths = {}, [], []

    def server_bind(self):
        # Without the reverse look-up of its own name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, *_):
        pass


@pytest.fixture
def start_site(monkeypatch):
    monkeypatch.setattr(web, "_WAITS", (0.01, 0.01, 0.01))
    with contextlib.ExitStack() as stack:

        def start(host="127.0.0.1", tls=None):
            site = stack.enter_context(Site(host))
            if tls:
                site.socket = tls.wrap_socket(site.socket, server_side=True)
            threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(site.shutdown)
            return site

        yield start


@pytest.fixture
def site(start_site):
    return start_site()


@pytest.fixture
def resolve(convert):
    """Converts rows in this process."""

    def run(rows, mode, *options, to="messages"):
        return convert(rows, to, "--images", mode, "--workers", "1", *options)

    return run
