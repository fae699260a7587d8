import gzip
import shutil
import socket
import ssl
import subprocess
import threading
import time
from ipaddress import IPv4Address, IPv6Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_fmt.images import addresses
from beam_fmt.images.addresses import is_public
from beam_fmt.images.references import shown
from tests.images.samples import data_url, picture, row

PNG = picture()


@pytest.fixture
def fetch(resolve, site):
    def run(paths, *options):
        rows = [row(path if "://" in path else site.url + path) for path in paths]
        return resolve(rows, "inline", "--allow-private-hosts", *options)

    return run


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "0.0.0.0"),
        *("100.100.100.200", "168.63.129.16", "192.0.0.192", "224.0.0.1", "255.255.255.255"),
        *("::", "::1", "fe80::1%eth0", "fd00:ec2::254", "fec0::1", "ff02::1", "::10.0.0.1"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


def test_public_addresses():
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"]))


@given(st.ip_addresses(v=4))
def test_wrapping_an_address_changes_nothing(address: IPv4Address):
    six_to_four = IPv6Address(0x2002 << 112 | int(address) << 80)
    for wrapped in (f"::ffff:{address}", f"64:ff9b::{address}", str(six_to_four)):
        assert is_public(wrapped) == is_public(str(address))


def test_private_hosts_are_refused_even_with_a_proxy(resolve, site, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url)
    port = site.server_port
    urls = [site.url, f"http://localhost:{port}", f"https://a.example@127.0.0.1:{port}"]
    assert resolve([row(f"{url}/a") for url in urls], "check").codes == ["private-host"] * 3
    assert not site.paths


def test_a_redirect_cannot_lead_to_a_private_host(resolve, site, start_site, monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")
    inside = start_site("127.0.0.2")
    site.pages |= {"/a": PNG, "/b": "/a", "/c": f"{inside.url}/a", "/d": "file:///a.png"}
    result = resolve([row(f"{site.url}/{name}") for name in "bcd"], "check")
    assert result.codes == ["private-host", "invalid-reference"]
    assert not inside.paths


def test_the_address_that_was_checked_is_the_one_connected_to(resolve, site, monkeypatch):
    answers, look_up = iter(["127.0.0.1", "127.0.0.2"]), socket.getaddrinfo

    def changing(host, *arguments, **settings):
        return look_up(next(answers) if host == "a.example" else host, *arguments, **settings)

    monkeypatch.setattr(socket, "getaddrinfo", changing)
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")
    site.pages["/a"] = PNG
    rows = [row(f"http://a.example:{site.server_port}/a")]
    assert resolve(rows, "check").codes == []
    assert resolve(rows, "check").codes == ["private-host"]


def test_each_failure_has_its_code(fetch, site):
    def cut(request):
        request.answer(200, PNG[:99], Content_Length=len(PNG))
        request.close_connection = True

    site.pages |= {"/good": PNG, "/page": b"<html>", "/loop": "/loop", "/no": 403, "/down": 503}
    site.pages |= {"/cut": cut, "/odd": "http://[", "/two%20words/%C3%A9": PNG}
    faults = {
        "/gone": "url-not-found",
        "/page": "not-an-image",
        "/loop": "too-many-redirects",
        "/no": "fetch-failed",
        "/down": "fetch-failed",
        "/cut": "fetch-failed",
        "/odd": "invalid-reference",
        "http://": "invalid-reference",
        "http://127.0.0.1:99999/a": "invalid-reference",
    }
    result = fetch(["/good", "/two words/é", *faults])
    assert [written["images"] for written in result.rows()] == [[data_url(PNG)]] * 2
    assert result.codes == list(faults.values())
    assert [site.paths.count(path) for path in ("/gone", "/no", "/down", "/loop")] == [1, 1, 4, 6]


def test_too_many_bytes_however_they_come(fetch, site):
    def endless(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            request.wfile.write(bytes(65536))

    site.pages |= {
        "/declared": lambda request: request.answer(200, Content_Length=10**12),
        "/endless": endless,
        "/packed": lambda r: r.answer(200, gzip.compress(bytes(10**7)), Content_Encoding="gzip"),
    }
    assert fetch(site.pages, "--max-image-bytes", "1MB").codes == ["image-too-large"] * 3


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_trickle_is_timed_out(fetch, site, start):
    def trickle(request):
        request.wfile.write(start)
        while True:
            request.wfile.write(b"x")
            time.sleep(0.01)

    site.pages["/a"] = trickle
    assert fetch(["/a"], "--fetch-timeout", "0.05").codes == ["fetch-failed"]


def test_retry_after_is_honoured(fetch, site):
    times = []

    def busy(request):
        times.append(time.monotonic())
        request.answer(429, Retry_After=1)

    def ready(request):
        times.append(time.monotonic())
        request.answer(200, PNG)

    site.pages |= {"/a": [500, busy, ready], "/b": lambda r: r.answer(503, Retry_After=3600)}
    assert fetch(["/a"]).codes == []
    assert times[1] - times[0] >= 1
    assert fetch(["/b"]).codes == ["fetch-failed"]


def test_fetches_overlap_up_to_the_limit_over_the_same_connections(fetch, site):
    together = threading.Barrier(4, timeout=10)

    def page(request):
        together.wait()
        request.answer(200, PNG)

    site.pages["/a"] = page
    assert fetch([f"/a?{n}" for n in range(24)], "--fetches-per-host", "4").codes == []
    assert len({request.client_address for request in site.requests}) == 4


def test_redirects_and_refusals_keep_their_connection(fetch, site):
    site.pages |= {
        "/a": "/é".encode().decode("latin-1"),
        "/%C3%A9": [lambda request: request.answer(503, b"busy"), PNG],
    }
    assert fetch(["/a"], "--fetches-per-host", "1").codes == []
    assert len({request.client_address for request in site.requests}) == 1


def test_a_url_that_many_rows_use_is_fetched_once(fetch, site):
    site.pages["/a"] = picture(size=(2, 2))
    result = fetch(["/a", "/gone"] * 3000, "--max-errors", "100%")
    assert len(result.rows()) == 3000
    assert sorted(site.paths) == ["/a", "/gone"]


def test_a_password_goes_to_its_own_host_and_into_no_message(fetch, site, start_site):
    other = start_site()
    site.pages["/a"] = f"{other.url}/gone"
    result = fetch([site.url.replace("//", "//me:secret@") + "/a?token=secret"])
    assert site.requests[0].headers["Authorization"] == "Basic bWU6c2VjcmV0"
    assert "Authorization" not in other.requests[0].headers
    assert f"{site.url.replace('//', '//…@')}/a?…" in result.errors[0]["message"]
    assert "secret" not in result.errors[0]["message"] + result.stderr


@pytest.mark.parametrize("password", ["secret", "se@cret", "se/cret", "se?cret", "se#cret"])
def test_no_spelling_of_a_password_is_shown(password):
    assert shown(f"https://me:{password}@a.example/b.png") == "'https://…@a.example/b.png'"


@pytest.mark.skipif(not shutil.which("openssl"), reason="makes its certificate with openssl")
def test_certificates_are_verified(fetch, start_site, monkeypatch):
    command = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=t"
    names = ["-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    secure = start_site(tls=tls)
    secure.pages["/a"] = PNG
    urls = [f"https://{host}:{secure.server_port}/a" for host in ("localhost", "127.0.0.1")]
    assert fetch(urls).codes == ["fetch-failed"] * 2
    monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
    monkeypatch.setattr(addresses, "tls", ssl.create_default_context)
    result = fetch(urls)
    assert len(result.rows()) == 1
    assert "certificate is not valid" in result.errors[0]["message"]
