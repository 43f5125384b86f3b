"""What the audit log records, and what deactivating a user ends."""

import json

import pytest
from django.contrib.auth.models import Group, User

from channels_app.console.watch.chats import save_room
from deployments import actions
from deployments.models import AuditEntry
from tests.console.forms import Console, errors, member_of, page_of
from tests.factories import AgentFactory


def details(row):
    entries = AuditEntry.objects.filter(target_id=str(row.pk), target_type=row._meta.verbose_name)
    return [entry.detail for entry in entries.order_by("id")]


def test_a_long_text_is_shown_whole_even_if_it_starts_with_an_address(admin):
    before, after = (f"https://example.org/docs is the manual.\n{word * 2000}" for word in ("old ", "new "))
    actions.save_agent(AgentFactory(instructions=before), {"instructions": after}, actor=admin)
    page = Console(admin).get(page_of(AuditEntry.objects.get())).text
    assert before in page
    assert after in page


def test_a_change_to_the_hidden_part_of_an_address_shows_without_its_token(make_bot):
    bot = make_bot(channel_config={"callback_url": "http://127.0.0.1:9/hook/first-token"})
    bot.edit(channel_config={"callback_url": "http://127.0.0.1:9/hook/other-token"})
    changed = details(bot.deployment)[-1]["channel_config"]
    assert changed["from"]["callback_url"] != changed["to"]["callback_url"]
    assert "-token" not in json.dumps(details(bot.deployment))


def test_what_a_save_changes_in_other_rows_is_recorded(admin):
    follower = AgentFactory(follows_default_model=True, runtime="faq")
    given = {"model_name": "m", "is_default": True, "base_url": "http://127.0.0.1:9/v1"}
    first = actions.save_model_endpoint(None, given | {"name": "first"}, actor=admin)
    actions.save_model_endpoint(None, given | {"name": "second"}, actor=admin)
    assert details(first)[0]["base_url"] == "http://127.0.0.1:9/v1"
    assert details(first)[1] == {"is_default": {"from": True, "to": False}}
    assert details(follower) == [{"runtime": {"from": "faq", "to": "model"}}]
    assert details(actions.save_agent(None, {"name": "a", "team": "crew"}, actor=admin).team) == [
        {"name": "crew"}
    ]


def test_a_room_and_a_users_group_are_recorded_with_what_they_were(admin):
    ada, bo, user = AgentFactory(name="Ada"), AgentFactory(name="Bo"), member_of("Viewers")
    room = save_room(save_room(None, "Ops", [ada], actor=admin), "Sales", [bo], actor=admin)
    assert details(room)[-2:] == [
        {"title": {"from": "Ops", "to": "Sales"}},
        {"agents": {"from": ["Ada"], "to": ["Bo"]}},
    ]
    actions.save_user(user, {"group": Group.objects.get(name="Operators")}, actor=admin)
    assert details(user) == [{"group": {"from": "Viewers", "to": "Operators"}}]


def test_a_deletion_records_what_was_lost_but_no_secret(admin):
    user = actions.save_user(None, {"username": "ann", "password": "correct horse"}, actor=admin)
    actions.delete_user(user, actor=admin)
    actions.delete_configured(AgentFactory(notes="The code is 4711."), actor=admin)
    of_user, of_agent = (entry.detail for entry in AuditEntry.objects.filter(action="deleted").order_by("id"))
    assert (of_user["username"], of_agent["notes"]["from"]) == (
        {"from": "ann", "to": None},
        "The code is 4711.",
    )
    assert not {"password", "secret"} & {*of_user, *of_agent}


@pytest.mark.parametrize("by_earlier_release", [False, True])
def test_a_reactivated_user_gets_no_old_token_or_login_back(admin, api_for, by_earlier_release):
    user, console = member_of("Viewers"), Console(admin)
    token, login = api_for(user), Console(user)
    assert (token.get("/api/v1/agents").status_code, login.get("/admin/").status_code) == (200, 200)
    if by_earlier_release:
        User.objects.filter(pk=user.pk).update(is_active=False)
    else:
        console.save(page_of(user), is_active=None)
    console.save(page_of(user), is_active="on")
    assert (token.get("/api/v1/agents").status_code, login.get("/admin/").status_code) == (401, 302)
    assert AuditEntry.objects.filter(action="token revoked").count() == 1


def test_an_inactive_user_gets_no_token(admin):
    user = member_of("Viewers", is_active=False)
    refused = Console(admin).submit("/admin/knox/authtoken/add/", user=user.pk)
    assert "is inactive" in errors(refused)["user"]
