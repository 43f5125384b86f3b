"""The `http` runtime, and the address that takes a Turn's later posts."""

from urllib.parse import urlsplit

import pytest
from standardwebhooks import Webhook

from astrabox.seams.agent_runtime import AgentRuntime
from astrabox.seams.chat_policy import ChatPolicy, EngagementDecision
from astrabox.work import aio
from deployments.models import Agent
from inbox.models import Question
from tests.conftest import JsonClient
from tests.fakes.receiver import Receiver
from tests.inbox.support import detail, item, output, refusal, session_of, states

COLOUR = {"title": "Which colour?", "choices": ["Red", "Green"]}


@pytest.fixture(scope="module")
def _agent_server():
    with Receiver() as server:
        yield server


@pytest.fixture
def agent(_agent_server):
    _agent_server.reset()
    return _agent_server


@pytest.fixture
def bot(make_bot, agent):
    return make_bot(
        {"runtime": "http", "runtime_config": {"url": f"{agent.url}/turns"}, "instructions": "Be brief."}
    )


@pytest.fixture
def accepted(bot, agent):
    """The result URL of a Turn that the agent has accepted with 202."""
    answer(agent, 202)
    bot.send("paint it")
    return agent.attempts[-1].json["result_url"]


@pytest.fixture
def post(worker):
    def send(url, **body):
        response = JsonClient().post(urlsplit(url).path, body)
        worker.drain()
        return response

    return send


def answer(agent, status=200, **body):
    agent.script.append((status, {}, body))


def test_a_turn_is_posted_signed_and_answered_in_the_response(bot, agent, api):
    answer(agent, text="Hello.")
    answer(agent, text="Pizza.", usage={"input_tokens": 5, "output_tokens": 2})
    bot.send("hi", room="ops", mention=True)
    bot.send("lunch?", room="ops", sender="bob")

    bot.send("ideas?", room="ops", mention=True)

    request = agent.attempts[1]
    turn = Webhook(Agent.objects.get().secret).verify(request.body, request.headers)
    assert request.headers["webhook-id"] == turn["turn_id"]
    assert [(each["participant"], each["text"]) for each in (*turn["context"], *turn["messages"])] == [
        ("bob", "lunch?"),
        ("ann", "ideas?"),
    ]
    assert (turn["instructions"], turn["steer"], turn["account"]["username"]) == ("Be brief.", None, "admin")
    assert [past["reply"] for past in turn["history"]] == ["Hello."]
    assert bot.replies == ["Hello.", "Pizza."]
    assert api.get(session_of(api, bot)).json()["input_tokens"] == 5


def test_the_chat_policys_steer_is_posted(bot, agent, install):
    class Steering(ChatPolicy):
        name = "steering"

        def engage(self, signals):
            return EngagementDecision(engage=True, steer="Answer in French.")

    bot.edit(chat_policy=install(Steering()).name)

    bot.send("hi")

    assert agent.attempts[0].json["steer"] == "Answer in French."


def test_a_retry_repeats_the_turns_id(bot, agent, worker):
    agent.fail(503)
    answer(agent, text="Hello.")

    bot.send("hi")
    worker.later(2)

    first, second = (attempt.headers["webhook-id"] for attempt in agent.attempts)
    assert (first, bot.replies) == (second, ["Hello."])


@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        (403, {}, "HTTP 403"),
        (200, {"reply": "Hello."}, "reply: Extra inputs"),
        (200, {"type": "failed", "text": "Out of paint."}, "Out of paint."),
        (200, {"type": "progress"}, "goes to result_url"),
    ],
)
def test_an_unusable_answer_needs_repair_and_names_the_cause(bot, agent, api, status, body, error):
    answer(agent, status, **body)

    bot.send("hi")

    shown = detail(api, item(bot, "hi"))
    assert (shown["state"], bot.replies) == ("needs_repair", [])
    assert error in shown["error"]


def test_a_question_in_the_response_is_asked_and_the_turn_is_posted_again(bot, agent):
    answer(agent, text="Happy to.", question=COLOUR)
    answer(agent, text="Painted.")
    bot.send("paint it")

    bot.send("2")

    first, second = agent.attempts
    assert first.json["turn_id"] == second.json["turn_id"]
    assert first.headers["webhook-id"] != second.headers["webhook-id"]
    assert second.json["answers"] == [
        {"question": "Which colour?", "participant": "ann", "selected": ["Green"], "text": ""}
    ]
    assert [text[:9] for text in bot.replies] == ["Happy to.", "Painted."]


def test_progress_and_the_result_are_posted_later(bot, accepted, post, api, agent, worker):
    assert post(accepted, type="progress", text="Mixing").status_code == 204
    worker.later(600)
    assert (output(api, bot)[-1]["text"], states(bot)) == ("Mixing", {"paint it": "processing"})

    assert post(accepted, text="Painted.").status_code == 204

    assert (bot.replies, states(bot), len(agent.attempts)) == (["Painted."], {"paint it": "handled"}, 1)


def test_a_used_url_is_refused(bot, accepted, post):
    post(accepted, text="Painted.")

    assert refusal(post(accepted, text="Painted twice.")) == (409, "TURN_FINISHED")
    assert bot.replies == ["Painted."]


def test_a_url_is_good_for_its_own_turn_only(bot, agent, accepted, post):
    answer(agent, 202)
    bot.send("me too", sender="bob")
    other_turn, signature = (
        agent.attempts[-1].json["result_url"].rpartition(":")[0],
        accepted.rpartition(":")[2],
    )

    assert refusal(post(f"{other_turn}:{signature}", text="Forged.")) == (404, "NOT_FOUND")
    assert refusal(post("/api/v1/turns/1", text="Guessed.")) == (404, "NOT_FOUND")
    assert bot.replies == []


def test_a_stopped_turn_takes_no_result(bot, accepted, post):
    bot.send("/stop")

    assert refusal(post(accepted, text="Painted.")) == (409, "TURN_FINISHED")


@pytest.mark.parametrize("body", [{"txt": "Painted."}, {"type": "question"}, {"usage": {"input_tokens": -1}}])
def test_a_bad_post_is_refused_and_the_turn_waits_on(accepted, post, body):
    assert refusal(post(accepted, **body)) == (400, "INVALID_REQUEST")
    assert post(accepted, text="Painted.").status_code == 204


def test_a_null_field_counts_as_left_out(bot, accepted, post):
    cited = [{"document": "paints.md", "title": None, "url": None}]
    usage = {"prompt_tokens": 5, "completion_tokens": None}

    post(accepted, type=None, text="Painted.", citations=cited, files=None, no_answer=None, usage=usage)

    assert bot.replies == ["Painted."]


def test_a_posted_question_is_answered_by_posting_the_turn_again(bot, agent, accepted, post):
    post(accepted, question=COLOUR)
    assert refusal(post(accepted, question=COLOUR)) == (409, "QUESTION_OPEN")
    answer(agent, 202)

    bot.send("1")
    post(accepted, text="Painted.")

    assert agent.attempts[-1].json["answers"][0]["selected"] == ["Red"]
    assert bot.replies[1:] == ["Painted."]


def test_a_withdrawn_question_closes_with_no_inbound_and_no_answer(bot, accepted, post):
    post(accepted, question=COLOUR)

    post(accepted, type="withdraw")

    assert Question.objects.values_list("state", "answer").get() == ("withdrawn", None)
    assert bot.send("1", reply_to=bot.received[0]["message_id"]).reason_code == "question_closed"
    post(accepted, text="I chose red.")
    assert bot.replies[1:] == ["I chose red."]


def test_a_withdrawal_that_comes_too_late_does_not_lose_the_answer(bot, agent, accepted, post):
    post(accepted, question=COLOUR)
    answer(agent, text="Painted.")
    bot.post("1")

    assert refusal(post(accepted, type="withdraw")) == (409, "NO_OPEN_QUESTION")
    assert bot.replies[1:] == ["Painted."]


def test_closing_a_question_does_not_hide_a_failure(bot, accepted, post, api):
    post(accepted, question=COLOUR)

    post(accepted, type="failed", text="Out of paint.")

    assert [event["type"] for event in output(api, bot)][-2:] == ["question_closed", "failed"]
    assert states(bot) == {"paint it": "needs_repair"}
    assert "paint" not in bot.notices[0]


def test_a_turn_whose_result_never_comes_needs_repair(bot, agent, accepted, worker):
    worker.later(3601)

    assert (states(bot), len(agent.attempts), len(bot.notices)) == ({"paint it": "needs_repair"}, 1, 1)


@pytest.mark.parametrize("kind", ["result", "progress"])
def test_a_post_may_overtake_the_runtimes_own_return(make_bot, install, api, kind):
    class Eager(AgentRuntime):
        name = "eager"

        async def run(self, *, turn, host):
            body = {"type": kind, "text": "Posted.", "usage": {"input_tokens": 5}}
            await aio.in_caller(JsonClient().post, urlsplit(turn.result_url).path, body)
            return "Returned."

    install(Eager())
    bot = make_bot({"runtime": "eager"})

    bot.send("hi")

    assert bot.replies == ["Posted." if kind == "result" else "Returned."]
    assert [event["type"] for event in output(api, bot)] == ["turn_started", "settled"]
    assert api.get(session_of(api, bot)).json()["input_tokens"] == 5


@pytest.mark.parametrize(
    "config", [{}, {"url": "ftp://example.com"}, {"url": "https://example.com", "extra": 1}]
)
def test_a_bad_configuration_is_refused_on_save(api, config):
    response = api.post("/api/v1/agents", {"name": "nova", "runtime": "http", "runtime_config": config})

    assert "runtime_config" in response.json()["fields"]
