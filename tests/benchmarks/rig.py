"""What every measurement shares: process accounting, a cheap HTTP client, and a fake Telegram."""

import asyncio
import json
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import psutil
from starlette.responses import JSONResponse

from tests.fakes.telegram import FakeTelegram

REPLY = "The deploy finished at noon and all three checks passed"


def run_measured(command, **options):
    """Run a command to its end. Returns its CPU seconds and its peak memory in MB.

    The peak is read from /proc, because the one that `wait4` reports starts at the parent's.
    """
    process, peak_kb = subprocess.Popen(command, **options), 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak_kb = int(found[1])
        time.sleep(0.02)
    _, status, used = ended
    assert status == 0, f"{command} failed"
    return used.ru_utime + used.ru_stime, peak_kb / 1024


def _tree(process):
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


def cpu_seconds(process):
    return sum(sum(member.cpu_times()[:2]) for member in _tree(process))


def memory_mb(process):
    return sum(member.memory_info().rss for member in _tree(process)) / 2**20


def percentile(samples, share):
    return sorted(samples)[min(int(len(samples) * share), len(samples) - 1)]


def post_all(url, bodies, *, secret="", connections=8, pause=0.0):
    """POST each body over kept-alive connections, and return each one's seconds.

    A full HTTP client would take more CPU than the floor that it measures.
    """
    target, pending, seconds = urlsplit(url), iter(bodies), []
    head = f"POST {target.path} HTTP/1.1\r\nHost: {target.netloc}\r\nAuthorization: Bearer {secret}\r\n"

    async def one_connection():
        reader, writer = await asyncio.open_connection(target.hostname, target.port)
        for body in pending:
            data, started = json.dumps(body), time.perf_counter()
            writer.write(
                f"{head}Content-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n{data}".encode()
            )
            answer = (await reader.readuntil(b"\r\n\r\n")).lower()
            assert answer.startswith(b"http/1.1 200"), answer
            await reader.readexactly(int(answer.partition(b"content-length:")[2].split()[0]))
            seconds.append(time.perf_counter() - started)
            await asyncio.sleep(pause)
        writer.close()

    async def run():
        async with asyncio.timeout(600):
            await asyncio.gather(*(one_connection() for _ in range(connections)))

    asyncio.run(run())
    return seconds


class Telegram(FakeTelegram):
    """Without checks or limits, and also taking the forms that other bots' libraries post."""

    def __init__(self):
        super().__init__(validate=False, rate_limits=False)

    async def _call(self, request):
        if request.path_params["method"].endswith("MyCommands"):
            return JSONResponse({"ok": True, "result": True})
        if "json" not in request.headers.get("content-type", ""):
            request._json = {
                name: _decoded(name, value) for name, value in parse_qsl((await request.body()).decode())
            }
        return await super()._call(request)


def _decoded(name, value):
    with suppress(ValueError):
        return value if name == "text" else json.loads(value)
    return value
