"""Searching 100,000 passages, and how learning grows with the number of pages."""

import itertools
import random
import subprocess
import time
import zlib

import numpy as np
import psutil
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.benchmarks.rig import memory_mb, percentile, run_measured
from tests.e2e.harness import MANAGE, POSTGRES_URL, Install
from tests.fakes.server import LoopbackServer, wait_for

_SECTIONS = 10
_SEARCHES = 200
# Words are drawn by Zipf's law, as in real text.
_WORDS = [f"w{number}" for number in range(50_000)]
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def _sentence(chance, length):
    return " ".join(chance.choices(_WORDS, cum_weights=_WEIGHTS, k=length))


def _write_pages(folder, count):
    chance = random.Random(count)
    folder.mkdir(parents=True)
    for page in range(count):
        sections = (f"# {_sentence(chance, 4)}\n\n{_sentence(chance, 100)}\n\n" for _ in range(_SECTIONS))
        (folder / f"{page}.md").write_text("".join(sections))
    return folder


async def _embed(request):
    """Random vectors, as long as the default model's."""
    texts = (await request.json())["input"]
    vectors = (np.random.default_rng(zlib.crc32(text.encode())).integers(-9, 10, 384) for text in texts)
    return JSONResponse(
        {"data": [{"index": n, "embedding": each.tolist()} for n, each in enumerate(vectors)]}
    )


def libraries_loaded_by_a_reply(install, server):
    """Those that only knowledge needs, after an Agent that has none has answered somebody."""
    deployment = install.deploy(agent={"name": "plain", "runtime": "faq"})
    install.trigger(deployment, sender="ann", text="Where are the refunds?")
    wait_for(lambda: install.messages(deployment)[0]["outcome"] == "answered", "the reply")
    mapped = " ".join(each.path for each in psutil.Process(server.pid).memory_maps())
    return [name for name in ("numpy", "onnxruntime", "tokenizers", "lxml", "Stemmer") if name in mapped]


def _learn(install, folder):
    """The seconds that it takes, its CPU seconds and its greatest memory."""
    started = time.perf_counter()
    command = [*MANAGE, "learn", folder, "--agent", install.create("agents", name=folder.name)["id"]]
    cpu_s, peak_mb = run_measured(
        command, env=install.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    return {"s": time.perf_counter() - started, "cpu_s": cpu_s, "mb": peak_mb}


def _search(install, server):
    agent = next(each["id"] for each in install.results("agents") if each["name"] == "large")
    chance, seconds, used = random.Random(0), [], psutil.Process(server.pid).cpu_times
    for number in range(_SEARCHES + 1):
        asked = {"question": _sentence(chance, 8), "history": [_sentence(chance, 8), "Yes."]}
        started = time.perf_counter()
        found = install.api.post(f"agents/{agent}/search", json=asked).json()
        seconds.append(time.perf_counter() - started)
        assert found["by_meaning"]
        assert len(found["results"]) == 10
        if number == 0:
            before = sum(used()[:2])
    return {
        "first_s": seconds[0],
        "p95_ms": percentile(seconds[1:], 0.95) * 1000,
        "cpu_ms": (sum(used()[:2]) - before) / _SEARCHES * 1000,
        "server_mb": memory_mb(server),
    }


def measure(folder):
    small, large = _write_pages(folder / "small", 1000), _write_pages(folder / "large", 10_000)
    results = {}
    with LoopbackServer(Starlette(routes=[Route("/embeddings", _embed, methods=["POST"])])) as endpoint:
        env = {"ASTRABOX_EMBEDDING_BASE_URL": endpoint.url, "ASTRABOX_EMBEDDING_MODEL_NAME": "random"}
        for store in ("SQLite", "PostgreSQL") if POSTGRES_URL else ("SQLite",):
            with Install(folder / store, env, cluster=store == "PostgreSQL") as install:
                server = install.start()
                loaded = libraries_loaded_by_a_reply(install, server)
                learnt = {"small": _learn(install, small), "large": _learn(install, large)}
                results[store] = {**learnt, "loaded": loaded, "search": _search(install, server)}
    return results


def rows(results):
    for store, found in results.items():
        small, large = found["small"], found["large"]
        yield f"Libraries loaded without knowledge, {store}", len(found["loaded"]), None, ("<=", 0)
        yield f"Search p95 ms, 100,000 passages, {store}", found["search"]["p95_ms"], None, ("<=", 50)
        yield f"Learning 10,000 pages, s (1,000), {store}", large["s"], small["s"], ("<=", 12)
        yield f"Learning 10,000 pages, MB (1,000), {store}", large["mb"], small["mb"], ("<=", 1.5)
