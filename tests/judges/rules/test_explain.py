import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from astrabox.seams.chat_policy import Surface
from tests.factories import UserFactory
from tests.fakes.model import Say
from tests.judges.support import answer_questions, policy, room_rule, run, run_json

PEOPLE, ROOMS = ["ann", "bob", "olga", "eve"], ["ops", "dev"]
POLICIES = st.sampled_from(["all", "proactive", "participated", "digest", "mentions", "silent", "never"])
RULES = st.fixed_dictionaries(
    {"role": st.just("default"), "members": st.sampled_from(["everyone", "everyone", ["ann"], None])},
    optional={"engage": POLICIES, "limit": st.sampled_from([{"turnsPerHour": 0}, {"turnsPerHour": 1}])},
)
DEPLOYMENTS = st.fixed_dictionaries(
    {
        "attention_policy": POLICIES,
        "screen_chatter": st.booleans(),
        "unprompted_per_hour": st.sampled_from([None, None, 1]),
        "chat_policy": st.sampled_from(["", "test"]),
        "allowed_participants": st.sampled_from([[], [], ["ann", "olga"]]),
        "access_mode": st.sampled_from(["open", "rules"]),
        "access": st.fixed_dictionaries(
            {"chats": st.fixed_dictionaries({"ops": RULES}), "owners": st.just(["olga"])},
            optional={"default": RULES, "dm": RULES, "blocked": st.just(["eve"])},
        ),
    }
)
MESSAGES = st.fixed_dictionaries(
    {
        "room": st.sampled_from([*ROOMS, "ops", "ops", None]),
        "sender": st.sampled_from([*PEOPLE, "ann"]),
        "text": st.sampled_from(
            ["ok", "is it out yet?", "it went out today", "bob: look", "/help", "yes", "no"]
        ),
        "mention": st.sampled_from([False, False, True]),
    }
)


def test_explain_and_live_traffic_agree(api, make_bot, model, install):
    install(policy(engage=lambda s: {"yes": True, "no": False}.get(s.text)))
    answer_questions(model)
    reasons = set()

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(DEPLOYMENTS, st.lists(MESSAGES, min_size=6, max_size=8))
    def check(fields, messages):
        bot = make_bot(**fields)
        for message in messages:
            explained = api.post(f"{bot.url}/explain", message).json()
            live = bot.send(**message)
            assert explained == {
                "engage": live.terms_data is not None,
                "reason_code": live.reason_code,
                "reason": live.reason,
                "steps": [{"step": step, "result": result} for step, result in live.steps],
            }
            reasons.add(live.reason_code)

    check()
    assert len(reasons) >= 12


def test_explain_asks_the_judge_and_stores_only_its_tokens(api, make_bot, model, worker):
    bot = make_bot(access=room_rule(engage="proactive", limit={"turnsPerHour": 1}))
    answer_questions(model)

    with CaptureQueriesContext(connection) as queries:
        answer = api.post(f"{bot.url}/explain", {"room": "ops", "sender": "ann", "text": "help?"}).json()
    worker.drain()

    assert (answer["engage"], answer["reason_code"], bot.received) == (True, "judge_accepted", [])
    written = [query["sql"] for query in queries if query["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
    assert [sql for sql in written if "inbox_trialusage" not in sql] == []


def test_a_judges_error_is_explained_and_is_no_verdict(api, make_bot, model):
    bot = make_bot(attention_policy="proactive")
    model.verdicts.append(Say(status=500))
    response = api.post(f"{bot.url}/explain", {"room": "ops", "text": "help?"})
    assert (response.status_code, response.json()["code"]) == (424, "DECISION_FAILED")


def test_explain_needs_permission(api_for, bot):
    assert api_for(UserFactory()).post(f"{bot.url}/explain", {}).status_code == 403


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--room", "ops"], "not_addressed"),
        (["--room", "ops", "--mention"], "mention"),
        (["--room", "ops", "--text", "/help"], "command"),
        (["--room", "dev"], "chat_not_served"),
        (["--direct"], "direct_message"),
    ],
)
def test_the_command_explains_one_message(make_bot, arguments, reason):
    make_bot(name="nova", access={"owners": ["ann"], **room_rule()})
    assert run_json("access_explain", "nova", "--sender", "ann", *arguments)["reason_code"] == reason
    assert f"({reason})" in run("access_explain", "nova", "--sender", "ann", *arguments)


def test_a_policy_is_shown_the_surface_that_the_platform_reported(policy_bot, api):
    surfaces = []
    bot = policy_bot(engage=lambda s: surfaces.append((s.surface, s.chat_title)))
    bot.send(
        "hi", room="ops", facts={"room": {"id": "ops", "title": "Ops", "platform_id": "-100"}, "bot_id": "7"}
    )

    api.post(f"{bot.url}/explain", {"room": "ops", "sender": "ann", "text": "hi"})

    assert surfaces == [(Surface("rich", "-100", "7"), "Ops")] * 2
