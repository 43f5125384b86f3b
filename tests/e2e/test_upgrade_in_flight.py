"""Work that an earlier release left unfinished is finished by this one."""

import pytest

from tests.e2e.harness import Install
from tests.fakes.model import verdict
from tests.fakes.server import wait_for
from tests.operations.in_flight import SUFFIX, lay_out
from tests.operations.snapshot import FOLDER, KEY_ENV, SECRET


@pytest.mark.parametrize("name", sorted({f"0.1.0{SUFFIX}", *(p.name for p in FOLDER.glob(f"*{SUFFIX}"))}))
def test_an_old_data_folder_opens_and_its_work_is_finished(name, tmp_path, model, receiver):
    lay_out(FOLDER / name, tmp_path / "home", model, receiver)
    model.respond = lambda request: verdict(True) if request.is_judge else f"Echo: {request.last}"

    with Install(tmp_path, model.env | KEY_ENV, cluster=False, fresh=True) as install:
        install.start()
        [deployment] = [each for each in install.results("deployments") if each["name"] == "support"]
        answer = {"message_id": "answer", "sender": "asking", "text": "2"}
        install.trigger({**deployment, "secret": SECRET}, **answer).raise_for_status()
        wait_for(lambda: len(receiver.accepted("replies")) >= 6, "six replies", 60)
        outcomes = [message["outcome"] for message in install.messages(deployment)]

    replies = [body["text"] for body in receiver.accepted("replies")]
    for words in ("retrying", "running", "queued", "undecided", '"answer": ["B"]', "before the upgrade"):
        assert sum(words in reply for reply in replies) == 1, (words, replies)
    assert outcomes[:6] == ["answered"] * 6
    # The waiting Turn went on from its saved state, and the stored reply was not written again.
    assert (len(model.requests), len(model.judged)) == (5, 1)
