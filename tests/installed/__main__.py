"""Install from a wheel and from git, and use each as a newcomer would: one on each store."""

import os
import re
import subprocess
from pathlib import Path

import httpx2

from tests.e2e.harness import ROOT
from tests.fakes.model import FakeModel
from tests.fakes.receiver import Receiver
from tests.installed.plain import STORES, ask, new_environment

PROVIDERS = ("openai", "anthropic")


def check_imports(environment):
    env = {**os.environ, "ASTRABOX_HOME": str(environment.folder / "home")}
    script = Path(__file__).with_name("imports.py")
    subprocess.run([environment.python, "-I", script], env=env, cwd=environment.folder, check=True)


def check_styles(install):
    with httpx2.Client(base_url=install.url, trust_env=False) as console:
        page = console.get("/admin/login/").raise_for_status().text
        styles = re.findall(r'href="(/static/[^"]+\.css)"', page)
        assert styles, "The login page has no stylesheet."
        for style in styles:
            console.get(style).raise_for_status()


def check_replies(install):
    with FakeModel() as model, Receiver() as receiver:
        for provider in PROVIDERS:
            fields = {"provider": provider, "model_name": "fake", "base_url": model.base_url, "api_key": "k"}
            stored = install.create("models", name=provider, **fields)
            model.script.append(f"Hello from {provider}.")
            message = ask(install, receiver, "Hello?", name=provider, model=stored["id"])
            assert message["reply"] == f"Hello from {provider}."


def check_first_run(environment, origin, *, cluster):
    with environment.serving(cluster=cluster) as install:
        assert "channel:generic_json" in install.run("say", "How do I connect a webhook?").stdout
        check_styles(install)
        check_replies(install)
    print(f"From {origin}, on {STORES[cluster]}: the manual and a model answer, and the console has styles.")


def main():
    with new_environment() as environment:
        environment.uv("build", "--wheel", "--out-dir", environment.folder, ROOT)
        environment.install(*environment.folder.glob("astrabox-*.whl"))
        check_imports(environment)
        check_first_run(environment, "a wheel", cluster=False)
        environment.uv("pip", "uninstall", "astrabox")
        environment.install_with_pip(f"git+{ROOT.as_uri()}")
        check_first_run(environment, "git", cluster=True)


if __name__ == "__main__":
    main()
