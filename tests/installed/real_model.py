"""Get a reply from a real `llama-server` with SmolLM2, through a plain install on each store."""

import argparse
import subprocess
import time
from contextlib import contextmanager

from tests.e2e.harness import ROOT
from tests.fakes.peers import CACHE, PeerProcess, scratch_folder
from tests.fakes.receiver import Receiver
from tests.fakes.server import free_port
from tests.installed.plain import STORES, ask, new_environment

WINDOW = 8192
QUESTION = "What is the capital of France? Answer in one sentence."


@contextmanager
def llama_server(size):
    """Serve SmolLM2 on loopback. Yields the settings that make it the default model."""
    subprocess.run([ROOT / ".ci/install-model", size], check=True)
    port = free_port()
    command = [
        CACHE / "llama.cpp/bin/llama-server",
        *("--model", CACHE / f"models/SmolLM2-{size}-Instruct.gguf"),
        *f"--host 127.0.0.1 --port {port} --ctx-size {WINDOW} --parallel 1 --temp 0 --jinja".split(),
    ]
    server = PeerProcess(command, scratch_folder(), f"http://127.0.0.1:{port}/health")
    try:
        yield {
            "ASTRABOX_MODEL_NAME": f"SmolLM2-{size}-Instruct",
            "ASTRABOX_MODEL_BASE_URL": f"http://127.0.0.1:{port}/v1",
            "ASTRABOX_MODEL_CONTEXT_WINDOW": str(WINDOW),
            "ASTRABOX_MODEL_MAX_OUTPUT_TOKENS": "200",
        }
    finally:
        server.stop()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.installed.real_model", description=__doc__)
    parser.add_argument("--size", choices=["135M", "360M", "1.7B"], default="135M")
    size = parser.parse_args().size
    with llama_server(size) as settings, new_environment() as environment, Receiver() as receiver:
        environment.install(ROOT)
        for cluster, store in STORES.items():
            with environment.serving(cluster=cluster, env=settings) as install:
                started = time.monotonic()
                message = ask(install, receiver, QUESTION, timeout=300)
                tokens = message["input_tokens"], message["output_tokens"]
                assert all(tokens), f"No model counted tokens for this reply: {message}"
                print(f"On {store}, in {time.monotonic() - started:.0f} s: {message['reply']!r}")
                print("  {} tokens in, {} out".format(*tokens))


if __name__ == "__main__":
    main()
