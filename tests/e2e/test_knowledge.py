"""Learning with real processes: a crash, a backup, large uploads and the real embedding model."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.benchmarks.knowledge import libraries_loaded_by_a_reply
from tests.e2e.harness import MANAGE, Install
from tests.fakes.embeddings import KEY, FakeEmbeddings
from tests.fakes.server import wait_for

pytestmark = pytest.mark.e2e

OFFICE = Path(__file__).parents[1] / "deployments/knowledge/office"


def test_a_killed_learn_is_finished_by_the_server_and_survives_a_backup(tmp_path):
    folder = tmp_path / "docs"
    folder.mkdir()
    (folder / "refunds.md").write_text("# Refunds\n\nWithin 30 days.")
    with FakeEmbeddings() as endpoint:
        env = {
            "ASTRABOX_EMBEDDING_BASE_URL": endpoint.base_url,
            "ASTRABOX_EMBEDDING_MODEL_NAME": "fake",
            "ASTRABOX_EMBEDDING_API_KEY": KEY,
            "ASTRABOX_LEASE_SECONDS": "3",
            "ASTRABOX_SWEEP_SECONDS": "0.2",
        }
        with Install(tmp_path / "install", env) as install:
            install.start()
            agent = install.create("agents", name="nova")["id"]

            def refunds():
                found = install.api.post(f"agents/{agent}/search", json={"question": "refunds"}).json()
                return found["results"][0]["text"], found["by_meaning"]

            install.run("learn", folder, "--agent", "nova")
            (folder / "refunds.md").write_text("# Refunds\n\nWithin 60 days.")
            for number in range(100):
                (folder / f"shelf{number}.md").write_text(f"Shelf{number} holds item{number}.")
            endpoint.texts.clear()
            endpoint.hold_after = 64
            with subprocess.Popen([*MANAGE, "learn", folder, "--agent", "nova"], env=install.env) as learn:
                wait_for(lambda: endpoint.is_holding, "two thirds to be embedded")
                endpoint.hold_after = None
                assert refunds() == ("Within 30 days.", True)
                learn.kill()
            endpoint.released.set()

            wait_for(lambda: install.results("knowledge-bases")[0]["document_count"] == 101, "the server")
            assert refunds() == ("Within 60 days.", True)
            assert len([text for text in endpoint.texts if "Shelf" in text]) == 100

            # A request of more than the usual 1 MiB.
            files = {"file": ("big.pdf", bytes(2 * 2**20))}
            base = install.results("knowledge-bases")[0]["id"]
            assert install.api.post(f"knowledge-bases/{base}/documents", files=files).status_code == 201

            install.run("backup", tmp_path / "backup.zip")
            install.api.delete(f"knowledge-bases/{base}").raise_for_status()
            install.stop()
            install.run("restore", tmp_path / "backup.zip", "--force")
            install.start()
            assert refunds() == ("Within 60 days.", True)


def test_an_acknowledged_vote_and_correction_survive_kill_9(tmp_path, receiver):
    with Install(tmp_path) as install:
        install.start()
        deployment = install.deploy(
            agent={"runtime": "faq", "notes": "# Wi-Fi password\n\nIt is sunflower."},
            channel_config={"callback_url": f"{receiver.url}/replies"},
            helpers=["hal"],
            access_mode="open",
        )

        def post(sender, **fields):
            install.trigger(deployment, sender=sender, room="ops", **fields).raise_for_status()

        def asked():
            return install.messages(deployment)[0]

        post("ann", text="What is the Wi-Fi password?", mention=True)
        (receipt,) = wait_for(lambda: (sent := asked()["deliveries"]) and sent[0]["receipts"], "the reply")
        for _ in range(2):  # A platform sends again what it is unsure of.
            post("ann", reaction={"to": receipt, "emoji": "👎"})
            post("hal", message_id="fix", text="/correct It is tulip.", reply_to=receipt)
            install.kill()
            install.start()
        post("bob", text="password for the wifi?", mention=True)

        wait_for(lambda: "It is tulip." in [each["text"] for each in receiver.accepted()], "the right answer")
        assert asked()["votes"] == {"up": 0, "down": 1}
        assert [each["uses"] for each in install.results(f"agents/{deployment['agent_id']}/answers")] == [1]


def test_the_default_model_is_fetched_and_answers_a_small_faq(tmp_path):
    with Install(tmp_path) as install:
        assert libraries_loaded_by_a_reply(install, install.start()) == []
        install.create("agents", name="nova")
        assert not (tmp_path / "home/models").exists()

        learnt = json.loads(install.run("learn", OFFICE / "pages", "--agent", "nova", "--json").stdout)
        if "could not be downloaded" in learnt["error"]:
            pytest.skip(f"needs the model hub: {learnt['error']}")
        report = json.loads(install.run("evaluate", "nova", OFFICE / "questions.jsonl", "--json").stdout)

    assert report["by_meaning"]
    assert report["hit@1"] >= 0.95
    assert report["balanced_accuracy"] >= 0.8
