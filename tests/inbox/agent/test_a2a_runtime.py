"""The `a2a` runtime, against the SDK's own server."""

from base64 import b64decode

import pytest
from a2a.types import Part
from google.protobuf.json_format import ParseDict
from google.protobuf.struct_pb2 import Value

from inbox.agent.runtimes.a2a import parts
from inbox.models import OutputEvent, Turn
from tests.fakes.a2a_agent import CHART, A2aAgent
from tests.fakes.server import wait_for

KINDS = [{}, {"streaming": False}, {"binding": "HTTP+JSON"}, {"version": "0.3"}]


@pytest.fixture
def agent(request):
    with A2aAgent(**getattr(request, "param", {})) as server:
        yield server


@pytest.fixture
def bot(make_bot, agent):
    return make_bot({**agent.agent, "instructions": "Be brief."})


@pytest.mark.parametrize("agent", KINDS, indirect=True, ids=str)
def test_a_task_asks_in_the_chat_and_goes_on_with_each_answer(bot, agent):
    bot.send("paint it")
    bot.send("unsure")
    bot.send("green")

    first, second, last, _ = bot.replies
    assert first.startswith("I have a brush.")
    assert "Which colour?" in first
    assert "Red or green?" in second
    assert "brush" not in second
    assert last == "It is green."
    assert [(each["name"], b64decode(each["data"])) for each in bot.received[-1]["files"]] == [
        ("chart.png", CHART)
    ]
    assert len({message.task_id for message in agent.messages}) == 1
    assert agent.messages[0].metadata["astrabox/instructions"] == "Be brief."


def test_a_questions_file_is_named_and_a_rewritten_artifact_is_posted_whole(bot):
    bot.send("sketch it")
    bot.send("larger")

    assert bot.replies[0].startswith("Size: 10\n\nThe file `sketch.png` was not sent.")
    assert bot.replies[1] == "Size: 100"


def test_text_that_an_earlier_release_posted_with_a_question_is_not_posted_again(bot):
    bot.send("sketch it")
    turn = Turn.objects.get()
    del turn.saved["shown"]
    turn.write(saved=turn.saved | {"posted": "Size: 10"})

    bot.send("red")

    assert bot.replies[1] == "It is red."


def test_whole_numbers_in_data_stay_whole():
    data = ParseDict({"ids": [12345678901, 0.5]}, Value())
    assert "[12345678901,0.5]" in "".join(parts.text_of([Part(data=data)]).split())


def test_chunks_of_a_named_file_are_joined():
    sent = [Part(raw=b"1", filename="a"), Part(raw=b"2", filename="a"), Part(raw=b"3"), Part(raw=b"4")]
    assert [file.data for file in parts.files_of(sent)] == [b"12", b"3", b"4"]


def test_two_pictures_with_one_name_are_not_joined():
    picture = b"\x89PNG\r\n\x1a\n"
    sent = [Part(raw=raw, filename="image.png") for raw in (picture, b"1", picture, b"2")]
    assert [file.data for file in parts.files_of(sent)] == [picture + b"1", picture + b"2"]


def test_a_hooks_instruction_is_in_the_text_before_its_event(api, bot, agent, client, worker):
    fields = {"deployment_id": bot.id, "room": "ops", "instruction": "Say what broke."}
    hook = api.post("/api/v1/event-hooks", fields).json()
    proof = {"authorization": f"Bearer {hook['secret']}"}
    client.post(f"/api/v1/event-hooks/{hook['id']}/trigger", {"job": "CI"}, "application/json", headers=proof)

    worker.later(5)

    text = agent.messages[0].parts[0].text
    assert text.index("Say what broke.") < text.index('{"job":"CI"}')


def test_a_session_is_one_context_until_new(bot, agent):
    for text in ("hello", "red", "/new", "hello"):
        bot.send(text)
    bot.send("hello", sender="bob")

    first, second, renewed, other = (message.context_id for message in agent.messages)
    assert bot.replies == ["Hello.", "It is red.", "Hello.", "Hello."]
    assert first == second
    assert len({first, renewed, other}) == 3


@pytest.mark.parametrize("agent", KINDS[:2], indirect=True, ids=str)
def test_progress_is_shown_and_stop_cancels_the_task(transactional_db, bot, agent, worker):
    bot.post("slow")
    running = worker.in_thread()
    wait_for(OutputEvent.objects.filter(type="progress", text="Mixing paint").exists, "the progress")

    bot.post("/stop")

    assert wait_for(lambda: agent.cancelled, "the cancellation") == [agent.messages[0].task_id]
    running.join()
    assert Turn.objects.get().state == "stopped"


def test_an_outage_is_retried(bot, agent, worker):
    agent.statuses.append(503)
    bot.send("red")
    assert bot.replies == []

    worker.later(60)

    assert bot.replies == ["It is red."]


def test_a_failed_task_tells_operators_why(bot):
    turn = bot.send("fail").turn
    assert (turn.state, turn.error) == ("failed", "The agent's task ended as failed. Out of paint.")


def test_a_missing_key_fails_at_once(make_bot, agent):
    turn = make_bot({**agent.agent, "headers": {}}).send("red").turn
    assert turn.state == "failed"
    assert "HTTP 401" in turn.error


def test_a_card_that_points_elsewhere_is_not_followed(make_bot, agent):
    with A2aAgent(points_at=agent.url) as pointing:
        turn = make_bot(pointing.agent).send("red").turn

    assert (turn.state, agent.requests) == ("failed", 0)
    assert f"card points at {agent.url}" in turn.error


@pytest.mark.parametrize("rest", ["/.well-known/agent-card.json", "/?code=key"])
def test_the_address_of_the_card_itself_or_one_with_a_query_works(make_bot, agent, rest):
    bot = make_bot({**agent.agent, "runtime_config": {"url": agent.url + rest}})
    bot.send("hello")
    assert bot.replies == ["Hello."]


def test_without_the_sdk_the_error_names_the_extra(api, agent, monkeypatch):
    monkeypatch.setattr("inbox.agent.runtimes.a2a.find_spec", lambda name: None)
    response = api.post("/api/v1/agents", {"name": "mine", **agent.agent})
    assert response.status_code == 400
    assert "astrabox[a2a]" in response.json()["message"]
