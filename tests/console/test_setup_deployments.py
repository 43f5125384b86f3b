"""The Deployment's pages, without scripts."""

import pytest
from django.db import connection

from astrabox.seams.channel import ChannelDescriptor, ChannelField, ChannelProvider, ChannelSetupAid
from channels_app.models import SourceConnection
from deployments.models import AuditEntry, Deployment, FeatureContext, Role
from tests.console.forms import HOSTILE, Console, errors, form_values, page_of
from tests.factories import AgentFactory, DeploymentFactory

ADD = "/admin/deployments/deployment/add/"
ADD_PAGER = f"{ADD}?scene=channel:pager"


class Pager(ChannelProvider):
    name = "pager"
    uses_trigger_secret = False
    supports_source = True

    def __init__(self):
        self.checks = []

    def describe(self):
        return ChannelDescriptor(
            name="pager",
            label=f"Pager {HOSTILE}",
            config_fields=(
                ChannelField("server_url", "Server", help=HOSTILE),
                ChannelField("retries", "Retries", kind="number", default=3),
                ChannelField("loud", "Loud", kind="boolean", default=True),
                ChannelField("region", "Region", kind="select", options=("eu", "us"), required=False),
                ChannelField("account", "Account", derived=True),
            ),
            credential_fields=(
                ChannelField("token", "Token", secret=True),
                ChannelField("pin", "PIN", secret=True, kind="number", required=False),
            ),
            callback_path="oauth",
            setup_url="javascript:alert(1)",
        )

    def setup_aids(self, *, binding):
        return [
            ChannelSetupAid("Manifest", text=HOSTILE),
            ChannelSetupAid("Portal", url="https://pager.test/"),
        ]

    async def validate_configuration(self, *, config, credentials):
        self.checks.append(dict(credentials))
        if credentials["token"] == "revoked-token":
            raise ValueError("the platform refused the token")
        return {**config, "account": "acme"}, dict(credentials)

    def verify_and_resolve(self, *, headers, raw_body, binding):
        raise NotImplementedError

    async def forward_callback(self, **request):
        raise NotImplementedError

    async def open_source(self, *, binding):
        yield


@pytest.fixture
def console(admin):
    AgentFactory()
    return Console(admin)


@pytest.fixture
def pager(install):
    return install(Pager())


@pytest.fixture
def paging(console, pager):
    console.save(
        ADD_PAGER, config_server_url="http://one.test", credential_token="first-token", credential_pin="0"
    )
    return Deployment.objects.get()


def test_a_plugins_descriptor_becomes_the_form(paging):
    assert paging.channel_config == {
        "server_url": "http://one.test",
        "retries": 3,
        "loud": True,
        "account": "acme",
    }
    assert type(paging.channel_config["retries"]) is int
    assert paging.credentials == {"token": "first-token", "pin": 0}


def test_the_page_shows_addresses_and_aids_but_no_credential(console, paging):
    text = console.get(page_of(paging)).text
    assert f"/deployments/{paging.pk}/callback/oauth" in text
    assert "https://pager.test/" in text
    assert "acme" in text
    assert [
        found for found in ("first-token", paging.secret, "javascript:", "<img src=x") if found in text
    ] == []


def test_saving_an_untouched_form_changes_nothing_and_calls_nobody(console, paging, pager):
    console.save(page_of(paging))
    assert (Deployment.objects.get().revision, len(pager.checks), AuditEntry.objects.count()) == (1, 1, 1)


def test_a_blank_credential_is_kept_and_an_optional_one_can_be_removed(console, paging):
    console.save(page_of(paging), config_loud=None, config_region="us", clear_credential_pin="on")
    saved = Deployment.objects.get()
    assert saved.credentials == {"token": "first-token"}
    assert (saved.channel_config["loud"], saved.channel_config["region"]) == (False, "us")


def test_a_new_address_needs_the_credentials_again(console, paging):
    response = console.submit(page_of(paging), config_server_url="http://two.test")
    assert "enter the credentials again" in errors(response)["credential_token"]


def test_the_platforms_refusal_is_shown_at_its_field_without_the_secret(console, paging):
    response = console.submit(page_of(paging), credential_token="revoked-token", name="typed name")
    assert errors(response) == {"credential_token": "the platform refused the token"}
    assert "revoked-token" not in response.text
    assert "enter this again: Token" in response.text
    assert form_values(response)["name"] == "typed name"


def test_no_transaction_is_open_while_the_platform_is_called(transactional_db, console, pager, monkeypatch):
    open_transactions, validate = [], pager.validate_configuration

    def watched(**arguments):
        open_transactions.append(connection.in_atomic_block)
        return validate(**arguments)

    monkeypatch.setattr(pager, "validate_configuration", watched)
    console.save(ADD_PAGER, config_server_url="http://one.test", credential_token="first-token")
    assert open_transactions == [False]


def test_a_failing_connection_is_shown_with_its_cause(console, paging):
    SourceConnection.objects.update_or_create(deployment=paging, defaults={"error": "The token was revoked."})
    assert "The token was revoked." in console.get(page_of(paging)).text
    assert "Failing" in console.get("/admin/deployments/deployment/").text
    assert "The token was revoked." in console.get("/admin/").text


def test_checking_with_the_platform_reports_a_revoked_token(console, paging):
    assert "nothing wrong" in console.post(page_of(paging, "check"), follow=True).text
    paging.credentials = {"token": "revoked-token"}
    paging.save()
    assert "refused the token" in console.post(page_of(paging, "check"), follow=True).text


def test_a_deployment_whose_adapter_is_gone_can_still_be_paused(console):
    orphan = DeploymentFactory(scene="channel:gone", channel_config={"kept": 1})
    console.save(page_of(orphan), enabled=None)
    orphan.refresh_from_db()
    assert (orphan.enabled, orphan.channel_config) == (False, {"kept": 1})
    assert console.get(page_of(orphan, "access")).status_code == 200


@pytest.mark.parametrize("scene", ["channel:console", "channel:nope"])
def test_only_real_platforms_can_be_chosen(console, scene):
    assert scene not in console.get(ADD).context["platforms"]
    assert "scene" in errors(console.submit(ADD, scene=scene))


def test_the_secret_is_shown_once_when_made_and_once_when_replaced(console):
    page = console.save(ADD).url
    first = Deployment.objects.get().secret
    assert [first in console.get(page).text for _ in range(2)] == [True, False]
    console.post(page_of(Deployment.objects.get(), "rotate"))
    second = Deployment.objects.get().secret
    assert second != first
    assert [second in console.get(page).text for _ in range(2)] == [True, False]


def test_line_breaks_count_as_one_character_and_as_no_edit(console, bot):
    page, longest = page_of(bot.deployment), "a\r\n" * 1999 + "bc"
    console.save(page, attention_policy="proactive", response_instruction=longest)
    console.save(page)
    assert (len(bot.deployment.response_instruction), bot.deployment.revision) == (4000, 2)
    assert "4000" in errors(console.submit(page, response_instruction=longest + "d"))["response_instruction"]


def test_leaving_a_judged_policy_clears_its_instruction(console, make_bot):
    bot = make_bot(attention_policy="proactive", response_instruction="Billing only.")
    console.save(page_of(bot.deployment), attention_policy="mentions")
    assert (bot.deployment.attention_policy, bot.deployment.response_instruction) == ("mentions", "")


def test_a_judged_policy_is_refused_without_a_judge(console):
    response = console.submit(page_of(DeploymentFactory()), attention_policy="participated")
    assert "needs a judge" in errors(response)["attention_policy"]


FULL_RULE = {
    "role": "support",
    "members": ["ann", "bob"],
    "engage": "proactive",
    "response_instruction": "Billing.",
    "agent": "thread",
    "context": {"thread": 0, "peers": False, "from": "all"},
    "limit": {"turnsPerHour": 0},
    "pins": {"orders": "42"},
}


@pytest.mark.parametrize(
    "rule", [FULL_RULE, {"members": [], "context": {"thread": False}}, {"members": "admins"}]
)
def test_editing_one_field_of_a_rule_keeps_the_rest(console, make_bot, rule):
    Role.objects.create(name="support")
    FeatureContext.objects.create(name="orders")
    bot = make_bot(access={"owners": ["zoe"], "chats": {"a.b&c": rule}})
    console.save(page_of(bot.deployment, "rule") + "?chat=a.b%26c", agent="chat")
    assert bot.deployment.access == {"owners": ["zoe"], "chats": {"a.b&c": rule | {"agent": "chat"}}}


def test_a_rule_can_turn_off_what_the_deployment_turns_on(console, bot):
    off = {"wait_for_people_seconds": 0, "require_sources": False, "helpers": ["ann", "bob"]}
    typed = {"wait_for_people_seconds": "0", "require_sources": "False", "helpers": "ann\r\nbob"}
    console.save(page_of(bot.deployment, "rule"), chat="ops", **typed)
    console.save(page_of(bot.deployment, "rule") + "?chat=ops", agent="chat")
    assert bot.deployment.access["chats"]["ops"] == {"role": "default", "agent": "chat", **off}


def test_a_first_rule_does_not_close_an_open_deployment(console, bot):
    console.save(page_of(bot.deployment, "rule"), chat="ops", engage="all")
    assert bot.send("anyone?", room="ops", sender="ann").outcome == "answered"
    assert bot.send("hello", sender="bob").outcome == "answered"
    assert "already" in errors(console.submit(page_of(bot.deployment, "rule"), chat="ops"))["chat"]
    console.save(page_of(bot.deployment, "rule") + "?chat=ops", _remove="")
    assert bot.deployment.access == {}


def test_a_rules_refusal_is_shown_at_its_field(console, bot):
    response = console.submit(page_of(bot.deployment, "rule"), chat="a.b", pins="nothing=1")
    assert "no feature context named nothing" in errors(response)["pins"]


def waiting(console, bot):
    return console.get(page_of(bot.deployment, "access")).context["waiting"]


def allow(console, bot, **button):
    (item,) = waiting(console, bot)
    return console.post(page_of(bot.deployment, "allow"), {"message": item.message.pk, **button}, follow=True)


@pytest.mark.parametrize(
    ("fields", "where", "reason"),
    [
        ({"access_mode": "rules"}, {"room": "ops", "mention": True}, "chat_not_served"),
        ({"access_mode": "rules"}, {}, "stranger"),
        ({"access": {"chats": {"ops": {"role": "default"}}}}, {"room": "ops", "mention": True}, "stranger"),
        ({"allowed_participants": ["zoe"]}, {}, "sender_not_allowed"),
    ],
)
def test_one_click_lets_in_whoever_was_turned_away(console, make_bot, fields, where, reason):
    bot = make_bot(**fields)
    assert [bot.send("hi", sender="ann", **where).reason_code for _ in range(2)] == [reason] * 2
    assert waiting(console, bot)[0].count == 2
    allow(console, bot)
    assert waiting(console, bot) == []
    assert bot.send("hi again", sender="ann", **where).outcome == "answered"
    assert bot.send("me too", sender="eve", room="other", mention=True).outcome == "refused"


def test_allowing_a_stranger_keeps_the_inherited_members(console, make_bot):
    bot = make_bot(access={"default": {"members": ["zoe"]}})
    bot.send("hi", sender="ann")
    allow(console, bot)
    assert bot.deployment.access == {"default": {"members": ["zoe"]}, "dm": {"members": ["zoe", "ann"]}}


def test_a_chat_of_admins_is_not_opened_by_a_click_but_an_owner_can_be_made(console, make_bot):
    bot = make_bot(access={"dm": {"members": "admins"}})
    bot.send("hi", sender="ann")
    assert "only its admins" in allow(console, bot).text
    allow(console, bot, _owner="")
    assert bot.deployment.access == {"dm": {"members": "admins"}, "owners": ["ann"]}


def test_saving_people_keeps_an_owner_who_was_added_meanwhile(console, make_bot):
    bot = make_bot(access_mode="rules")
    page = page_of(bot.deployment, "access")
    stale = console.values(page)
    bot.edit(access={"owners": ["ann"]})
    refused = console.post(page, stale | {"blocked": "eve\r\n\r\n mallory "})
    assert bot.deployment.access == {"owners": ["ann"]}
    console.post(page, form_values(refused))
    assert bot.deployment.access == {"owners": ["ann"], "blocked": ["eve", "mallory"]}
    console.save(page, owners="")
    assert bot.deployment.access == {"blocked": ["eve", "mallory"]}
