"""The form of sender and chat IDs, and one enabled Deployment for each platform account."""

import pytest

from astrabox import plugins
from deployments import doctor
from deployments.actions.platform import sharing_account_with
from deployments.models import Deployment
from tests.console.forms import Console, errors, page_of
from tests.factories import AgentFactory, DeploymentFactory, UserFactory
from tests.fakes.telegram import FakeTelegram


@pytest.fixture
def stored(db):
    return DeploymentFactory(scene="channel:telegram")


@pytest.fixture
def edit(api):
    return lambda deployment, **fields: api.patch(f"/api/v1/deployments/{deployment.pk}", fields)


@pytest.mark.parametrize(
    ("platform", "kind", "typed", "whole", "refused"),
    [
        ("telegram", "participant", "888", "tg:user:888", ["@bob", "tg:user:bob", "user:888", "٨٨٨"]),
        ("telegram", "participant", "-1005", "tg:chat:-1005", []),
        ("telegram", "chat", " -1005", "tg:chat:-1005", ["1005", "ops", "tg:user:8", "tg:chat:-5/topic/2"]),
        ("slack", "participant", "U024BE7LH", "slack:user:U024BE7LH", ["WILLIAMSON", "slack:user:bob"]),
        ("slack", "chat", "C024BE91L", "slack:chat:C024BE91L", ["#general", "U024BE7LH"]),
        ("discord", "participant", "80351110224678912", "discord:user:80351110224678912", ["bob#1", "12"]),
        ("discord", "chat", "41771983423143937", "discord:chat:41771983423143937", ["#general"]),
        ("matrix", "participant", "@bob:example.org", "matrix:user:@bob:example.org", ["@bob"]),
        ("matrix", "chat", "!a:example.org", "matrix:chat:!a:example.org", ["#ops:example.org"]),
        ("satori", "participant", "qq:user:1", "qq:user:1", ["10001"]),
        ("console", "participant", "7", "user:7", ["admin"]),
    ],
)
def test_each_platform_completes_only_what_is_certain(platform, kind, typed, whole, refused):
    written = getattr(plugins.channels.installed[platform].describe(), f"{kind}_ids")
    assert (written.clean(typed), written.clean(whole)) == (whole, whole)
    assert written.fits(written.example)
    for text in refused:
        with pytest.raises(ValueError, match="would never match"):
            written.clean(text)


def test_explain_completes_ids_as_a_save_does(api, edit, stored):
    edit(stored, access={"chats": {"-1005": {"role": "default", "members": ["888"]}}})

    def explained(sender):
        asked = {"room": "-1005", "sender": sender, "text": "hi", "mention": True}
        return api.post(f"/api/v1/deployments/{stored.pk}/explain", asked).json()["reason_code"]

    assert (explained("888"), explained("999")) == ("mention", "stranger")


def test_every_list_of_ids_is_completed(edit, stored):
    access = {
        "owners": ["1"],
        "blocked": ["2"],
        "dm": {"members": ["3"]},
        "chats": {"-4": {"helpers": ["5"]}},
    }
    saved = edit(stored, allowed_participants=["888"], helpers=["6"], access=access).json()
    assert (saved["allowed_participants"], saved["helpers"]) == (["tg:user:888"], ["tg:user:6"])
    assert saved["access"] == {
        "owners": ["tg:user:1"],
        "blocked": ["tg:user:2"],
        "dm": {"members": ["tg:user:3"]},
        "chats": {"tg:chat:-4": {"helpers": ["tg:user:5"]}},
    }


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"allowed_participants": ["@bob"]}, "tg:user:123456789"),
        ({"access": {"default": {"members": ["@bob"]}}}, "access.default.members"),
        ({"access": {"chats": {"ops": {}}}}, "tg:chat:-1001234567890"),
        ({"access": {"chats": {"-4": {}, "tg:chat:-4": {}}}}, "has a rule already"),
    ],
)
def test_the_api_refuses_an_id_and_shows_the_right_form(edit, stored, fields, said):
    response = edit(stored, **fields)
    assert response.status_code == 400
    assert said in response.text


def test_the_console_marks_the_field_with_the_wrong_id(admin, stored):
    console, rule = Console(admin), page_of(stored, "rule")
    assert "“@bob”" in errors(console.submit(page_of(stored, "access"), owners="@bob"))["owners"]
    assert "“ops”" in errors(console.submit(rule, chat="ops"))["chat"]
    assert (
        "“@bob”" in errors(console.submit(rule, chat="-4", members="list", member_ids="@bob"))["member_ids"]
    )

    link, add = {"deployment": stored.pk, "user": UserFactory().pk}, "/admin/deployments/accountlink/add/"
    assert "“@bob”" in errors(console.submit(add, participant="@bob", **link))["participant"]
    console.save(add, participant="888", **link)
    assert stored.account_links.get().participant == "tg:user:888"


def test_a_stored_id_that_is_wrong_blocks_no_edit_and_is_pointed_out(admin, edit):
    old = DeploymentFactory(
        scene="channel:telegram", access={"owners": ["@bob", "888"], "chats": {"ops": {}}}
    )
    assert edit(old, name="renamed").status_code == 200
    saved = edit(old, access=old.access | {"blocked": ["9"]}).json()
    assert saved["access"] == old.access | {"blocked": ["tg:user:9"]}
    assert "never match: “888”, “@bob”, “ops”." in Console(admin).get(page_of(old, "access")).text


@pytest.fixture
def telegram():
    with FakeTelegram(validate=False) as fake:
        yield fake


@pytest.fixture
def connect(api):
    def created(bot, **fields):
        given = {"channel_config": bot.config, "credentials": bot.credentials, **fields}
        return api.post(
            "/api/v1/deployments", {"agent_id": AgentFactory().pk, "scene": "channel:telegram", **given}
        )

    return created


def test_a_second_deployment_on_one_account_is_refused_before_the_platform_is_touched(
    telegram, connect, edit
):
    bot = telegram.add_bot()
    assert connect(bot, name="first").status_code == 201
    calls = {method: len(made) for method, made in bot.calls.items() if method != "getMe"}

    refused = connect(bot)
    assert (refused.status_code, refused.json()["code"]) == (409, "ACCOUNT_IN_USE")
    assert "“first”" in refused.json()["message"]
    assert calls == {method: len(made) for method, made in bot.calls.items() if method != "getMe"} != {}

    connect(bot, name="spare", enabled=False)
    connect(telegram.add_bot(), name="other")
    first, spare, other = (Deployment.objects.get(name=name) for name in ("first", "spare", "other"))
    assert edit(spare, enabled=True).status_code == 409
    assert edit(other, credentials=bot.credentials).status_code == 409
    assert [edit(first, enabled=False).status_code, edit(spare, enabled=True).status_code] == [200, 200]


def test_a_stored_pair_is_warned_about_and_can_still_be_edited(admin, telegram, connect, edit):
    bot = telegram.add_bot()
    connect(bot, name="first")
    connect(bot, name="second", enabled=False)
    Deployment.objects.update(enabled=True)
    second = Deployment.objects.get(name="second")
    assert edit(second, channel_config=bot.config | {"streaming": True}).status_code == 200
    assert "competes for messages with “first”" in Console(admin).get(page_of(second)).text
    assert len(list(doctor.stored_settings())) == 2


@pytest.mark.parametrize(
    ("platform", "ours", "same", "different"),
    [
        ("slack", {"team_id": "T1", "bot_user_id": "U1"}, {"mode": "webhook"}, {"team_id": "T2"}),
        ("discord", {"bot_user_id": "1"}, {"streaming": True}, {"bot_user_id": "2"}),
        ("matrix", {"user_id": "@a:x"}, {"streaming": True}, {"user_id": "@b:x"}),
        ("satori", {"login": "qq:1"}, {"login": None}, {"login": "qq:2"}),
    ],
)
def test_each_platform_knows_its_account(db, platform, ours, same, different):
    first, twin, _ = (
        DeploymentFactory(scene=f"channel:{platform}", channel_config=ours | each)
        for each in ({}, same, different)
    )
    assert sharing_account_with(first) == [twin]
