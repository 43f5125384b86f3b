"""Outgoing HTTP against bare sockets: above all, whether a failed request may have arrived."""

import asyncio
import gc
import gzip
import ssl
import subprocess
import weakref
from contextlib import asynccontextmanager, nullcontext, suppress
from urllib.parse import urlsplit

import psutil
import pytest

from astrabox.common import http
from astrabox.seams.channel import (
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from tests.fakes.receiver import Receiver
from tests.fakes.server import free_port, wait_for

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
SILENCE, HANG_UP = object(), object()


@asynccontextmanager
async def answering(*answers, tls=None):
    """Give each request the next answer, and hang up after the last. Yields the address and what came."""
    left, heads = list(answers), []

    async def serve(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while left:
                heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
                if (answer := left.pop(0)) is SILENCE:
                    await reader.read()
                elif answer is HANG_UP:
                    break
                else:
                    writer.write(answer)
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", heads
    finally:
        server.close()


async def test_a_refused_connection_may_be_tried_again():
    with pytest.raises(TransientDeliveryError, match="Could not connect"):
        await http.request("POST", f"http://127.0.0.1:{free_port()}/")


@pytest.mark.parametrize("second", [b"", OK[:-1], b"not HTTP\r\n\r\n", SILENCE])
async def test_a_post_without_a_whole_answer_has_an_unknown_outcome(second):
    async with answering(OK, second) as (address, heads):
        await http.request("POST", f"http://{address}/bot-secret")

        with pytest.raises(UnknownDeliveryOutcomeError) as raised:
            await http.request("POST", f"http://{address}/bot-secret", timeout=0.5)

    assert len(heads) == 2
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
async def test_a_request_is_not_repeated_when_its_connection_breaks(method):
    async with answering(OK, HANG_UP, OK) as (address, heads):
        await http.request("GET", f"http://{address}/")

        with pytest.raises(UnknownDeliveryOutcomeError):
            await http.request(method, f"http://{address}/")

    assert len(heads) == 2


@pytest.mark.parametrize(("scheme", "token"), [("http", "secret\nmore"), ("ftp", "secret")])
async def test_what_cannot_be_sent_fails_for_good(scheme, token):
    async with answering(OK) as (address, heads):
        with pytest.raises(PermanentDeliveryError) as raised:
            await http.request("POST", f"{scheme}://{address}/", headers={"authorization": token})

    assert heads == []
    assert "secret" not in str(raised.value)


async def test_the_address_goes_out_as_given_and_the_answer_is_unpacked():
    body = gzip.compress(b"hello")
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nSet-Cookie: a=b\r\nLong: %b\r\n" % (b"x" * 20_000)
    packed = head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
    async with answering(packed, OK) as (address, heads):
        response = await http.request("GET", f"http://ann:pw@{address}/%21room%3Ax/a%2Fb?q=%2B")
        await http.request("GET", f"http://{address}/")

    assert response.text == "hello"
    assert heads[0].startswith("GET /%21room%3Ax/a%2Fb?q=%2B HTTP/1.1")
    assert "authorization: basic yw5uonb3" in heads[0].lower()
    assert "cookie" not in heads[1].lower()


async def test_a_streamed_body_goes_out_with_its_length_and_the_servers_reason_comes_back():
    async def pieces():
        yield b"ab"
        yield b"c"

    async with answering(b"HTTP/1.1 403 Room Is Full\r\nContent-Length: 0\r\n\r\n") as (address, heads):
        response = await http.request("POST", f"http://{address}/", content=pieces())

    assert "content-length: 3" in heads[0].lower()
    assert "chunked" not in heads[0]
    assert response.reason_phrase == "Room Is Full"


def test_event_loops_that_have_ended_leave_no_client_or_connection_behind():
    async def ask(url):
        await http.request("POST", url, json={})
        await http.client().aclose()
        return weakref.ref(http.client())

    with Receiver() as receiver:
        first, *_ = [asyncio.run(ask(f"{receiver.url}/ended")) for _ in range(3)]
        gc.collect()

        assert first() is None
        wait_for(lambda: not connections_to(receiver.url), "the connections to close")


def connections_to(url):
    port = urlsplit(url).port
    return [each for each in psutil.Process().net_connections() if each.raddr and each.raddr.port == port]


async def test_the_environments_proxy_is_used(monkeypatch):
    async with answering(OK) as (proxy, heads):
        monkeypatch.setenv("http_proxy", f"http://{proxy}")
        monkeypatch.delenv("no_proxy", raising=False)
        target = f"http://127.0.0.1:{free_port()}/"

        await http.request("GET", target)

    assert heads[0].startswith(f"GET {target} ")


@pytest.mark.parametrize("trusted", [True, False])
async def test_a_certificate_has_to_be_trusted(tmp_path, monkeypatch, trusted):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))

    async with answering(OK, tls=tls) as (address, heads):
        with nullcontext() if trusted else pytest.raises(TransientDeliveryError):
            await http.request("POST", f"https://{address}/")

    assert len(heads) == trusted
