"""What each ready-made group may do, on pages and in the API alike."""

import re
import uuid
from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import Group, Permission, User
from django.core.management import call_command
from django.test import Client
from django.utils import timezone
from knox.models import AuthToken

from astrabox.common.utils.errors import APIError
from astrabox.signals import preparing
from deployments import actions
from deployments.models import AuditEntry, Deployment, LoginAttempt
from deployments.users import logins
from deployments.users.permissions import ADMINISTRATORS, GROUPS, OPERATORS, VIEWERS
from tests.console.forms import Console, errors, member_of, page_of
from tests.factories import DeploymentFactory, UserFactory

EDITORS = (OPERATORS, ADMINISTRATORS)
PASSWORD = "a-long-unusual-phrase"
each_group = pytest.mark.parametrize("group", GROUPS)
pytestmark = pytest.mark.django_db

PAGES = {
    "": GROUPS,
    "start/": EDITORS,
    **dict.fromkeys(["gaps/", "gaps/export/", "answers/", "memories/"], GROUPS),
    "answers/new/": EDITORS,
    **{
        f"deployments/{kind}/": GROUPS
        for kind in ("agent", "deployment", "modelendpoint", "role", "accountlink")
    },
    **{
        f"deployments/{kind}/add/": EDITORS
        for kind in ("agent", "deployment", "team", "role", "featurecontext")
    },
    **{f"inbox/{kind}/": GROUPS for kind in ("schedule", "eventhook")},
    **{f"inbox/{kind}/add/": EDITORS for kind in ("schedule", "eventhook")},
    "deployments/modelendpoint/add/": [ADMINISTRATORS],
    "deployments/accountlink/add/": [ADMINISTRATORS],
    "deployments/auditentry/": [ADMINISTRATORS],
    "auth/user/": [ADMINISTRATORS],
    "auth/user/add/": [ADMINISTRATORS],
    "knox/authtoken/add/": GROUPS,
    "deployments/mcpserver/": [],
    "deployments/mcpserver/add/": [],
}


def test_every_start_makes_the_groups_and_puts_their_rights_back():
    preparing.send(None)
    viewers = Group.objects.get(name=VIEWERS)
    viewers.permissions.add(Permission.objects.get(codename="delete_agent"))
    preparing.send(None)
    assert {name.split("_")[0] for name in product_rights(viewers)} == {"view"}
    assert product_rights(viewers) < product_rights(Group.objects.get(name=OPERATORS))


def product_rights(group):
    return set(group.permissions.exclude(content_type__app_label="knox").values_list("codename", flat=True))


@each_group
def test_each_group_opens_only_its_own_pages(group):
    console = Console(member_of(group))
    statuses = {page: console.get(f"/admin/{page}").status_code for page in PAGES}
    assert statuses == {page: 200 if group in allowed else 403 for page, allowed in PAGES.items()}


@each_group
def test_the_sidebar_offers_only_pages_that_open(group):
    console = Console(member_of(group))
    links = [
        item["link"]
        for part in console.get("/admin/").context["sidebar_navigation"]
        for item in part["items"]
    ]
    assert len(links) > 10
    assert [link for link in links if console.get(link, follow=True).status_code != 200] == []


def test_pages_need_a_login():
    assert {Client().get(f"/admin/{page}").status_code for page in PAGES} == {302}


@each_group
def test_editing_is_allowed_alike_on_pages_and_in_the_api(group, api_for, bot):
    user, deployment = member_of(group), bot.deployment
    console, api, message = Console(user), api_for(user), bot.send("chatter", room="ops")
    responses = [
        console.submit(page_of(deployment), attention_policy="all"),
        console.submit(page_of(deployment, "access"), owners="ann"),
        console.submit(page_of(deployment, "rule"), chat="ops"),
        console.post(page_of(deployment, "allow"), {"message": message.pk}),
        console.post(page_of(deployment, "check")),
        console.post(page_of(deployment, "rotate")),
        console.submit(page_of(deployment.agent), name="renamed"),
        api.patch(bot.url, {"attention_policy": "silent"}),
        api.post(f"{bot.url}/rotate-secret"),
        api.patch(f"/api/v1/agents/{bot.agent_id}", {"name": "again"}),
        api.post(f"{bot.url}/messages/{message.pk}/mark", {"should_answer": True}),
    ]
    expected = [302] * 7 + [200] * 4 if group in EDITORS else [403] * 11
    assert [response.status_code for response in responses] == expected
    assert api.get(f"{bot.url}/messages").status_code == 200


def test_every_api_route_needs_a_token_and_the_right_group(api, api_for):
    callers = {group: api_for(member_of(group)) for group in GROUPS} | {"none": api_for(UserFactory())}
    checked = 0
    for route, operations in api.get("/api/v1/schema").json()["paths"].items():
        if re.search("/(trigger|callback|turns)", route):
            continue
        url = re.sub(r"(agents|deployments|event-hooks)/{\w+}", rf"\1/{uuid.UUID(int=1)}", route).format(
            id=1, base_id=1
        )
        for method in operations:
            statuses = {name: getattr(caller, method)(url).status_code for name, caller in callers.items()}
            admitted = {name for name, status in statuses.items() if status != 403}
            assert admitted == set(groups_for(method, route)), (method, route)
            assert getattr(Client(), method)(url).status_code == 401, (method, route)
            checked += 1
    assert checked > 25


def groups_for(method, route):
    if "/mcp-servers" in route:
        return []
    if route.endswith("/search"):
        return GROUPS
    if re.search("/(documents|answers)/", route) and method == "delete":
        return EDITORS
    if method == "get" or route.endswith("/explain"):
        return GROUPS
    return [ADMINISTRATORS] if method == "delete" or re.search("/(account-links|models)", route) else EDITORS


@each_group
def test_only_administrators_delete_or_link_accounts(group, api_for):
    user = member_of(group)
    first, second = DeploymentFactory.create_batch(2)
    link = {"participant": "ann", "user": user.pk}
    statuses = [
        api_for(user).post(f"/api/v1/deployments/{first.pk}/account-links", link).status_code,
        Console(user).post(page_of(first, "delete")).status_code,
        api_for(user).delete(f"/api/v1/deployments/{second.pk}").status_code,
    ]
    assert statuses == ([201, 302, 204] if group == ADMINISTRATORS else [403] * 3)


@pytest.mark.parametrize(
    ("group", "mode", "status"), [(OPERATORS, "owner", 403), (ADMINISTRATORS, "linked", 200)]
)
def test_only_administrators_change_the_execution_mode(group, mode, status, api_for):
    user = member_of(group)
    by_page, by_api = DeploymentFactory.create_batch(2)
    Console(user).save(page_of(by_page), execution_mode="linked")
    assert (
        api_for(user).patch(f"/api/v1/deployments/{by_api.pk}", {"execution_mode": "linked"}).status_code
        == status
    )
    assert list(Deployment.objects.values_list("execution_mode", flat=True)) == [mode] * 2


def test_an_operator_can_make_an_agent_and_a_deployment():
    console = Console(member_of(OPERATORS))
    console.save("/admin/deployments/agent/add/", name="nova")
    console.save("/admin/deployments/deployment/add/")
    assert Deployment.objects.get().agent.owner == console.user


def test_an_administrator_makes_a_user_who_can_log_in():
    console = Console(member_of(ADMINISTRATORS))
    assert (
        "too common"
        in errors(console.submit("/admin/auth/user/add/", username="ann", password="password"))["password"]
    )
    console.save(
        "/admin/auth/user/add/", username="ann", password=PASSWORD, group=OPERATORS, is_superuser="on"
    )
    ann = User.objects.get(username="ann")
    assert (ann.is_superuser, ann.groups.get().name, log_in("ann", PASSWORD).status_code) == (
        False,
        OPERATORS,
        302,
    )
    assert PASSWORD not in str(list(AuditEntry.objects.values()))
    assert ann.password not in str(list(AuditEntry.objects.values()))
    console.save(page_of(ann), group="")
    assert log_in("ann", PASSWORD).status_code == 200


def test_nobody_changes_their_own_rights():
    user = member_of(ADMINISTRATORS)
    Console(user).save(
        page_of(user), is_superuser="on", group=VIEWERS, password=PASSWORD, email="a@example.com"
    )
    user = User.objects.get(pk=user.pk)
    assert (user.is_superuser, user.groups.get().name, user.email) == (False, ADMINISTRATORS, "a@example.com")
    assert not user.check_password(PASSWORD)
    with pytest.raises(APIError, match="your own rights"):
        actions.save_user(user, {"is_superuser": True}, actor=user)


@pytest.mark.parametrize("active", [True, False])
def test_nobody_takes_over_an_account_with_more_rights(admin, active):
    console = Console(member_of(ADMINISTRATORS))
    stronger = UserFactory(is_active=active)
    stronger.user_permissions.add(Permission.objects.get(codename="add_mcpserver"))
    for user in (admin, stronger):
        assert console.submit(page_of(user), password=PASSWORD).status_code == 403
        assert console.post(page_of(user, "delete")).status_code == 403
        assert (
            "rights that you do not"
            in errors(console.submit("/admin/knox/authtoken/add/", user=user.pk))["__all__"]
        )
    assert not AuthToken.objects.exists()


def test_a_character_that_no_database_holds_is_refused_in_an_address():
    console = Console(member_of(ADMINISTRATORS))
    assert console.get("/admin/deployments/auditentry/?target_id=%00").status_code == 400
    assert console.get("/admin/knox/authtoken/%00/delete/").status_code == 404


@pytest.mark.parametrize(
    "query",
    [
        "auth/user/?password__startswith=md5",
        "knox/authtoken/?token_key__startswith=a",
        "deployments/modelendpoint/?api_key__contains=a",
        "deployments/deployment/?secret__gt=a",
        "deployments/deployment/?agent__secret__gt=a",
    ],
)
def test_a_list_is_filtered_only_by_what_it_offers(query):
    assert Console(member_of(ADMINISTRATORS)).get(f"/admin/{query}").status_code == 400


def test_nobody_grants_a_group_with_more_rights_than_their_own():
    manager = member_of(VIEWERS)
    manager.user_permissions.set(Permission.objects.filter(codename__in=["add_user", "change_user"]))
    response = Console(manager).submit("/admin/auth/user/add/", username="puppet", group=ADMINISTRATORS)
    assert "rights that you do not" in errors(response)["__all__"]


def test_a_viewer_makes_and_revokes_only_their_own_tokens(admin):
    console, others = Console(member_of(VIEWERS)), AuthToken.objects.create(admin)[0]
    assert "user" in errors(console.submit("/admin/knox/authtoken/add/", user=admin.pk))
    assert console.post(page_of(others, "delete")).status_code == 404
    token = console.submit("/admin/knox/authtoken/add/", days=1).context["new_secret"]
    headers = {"authorization": f"Bearer {token}"}
    assert Client().get("/api/v1/agents", headers=headers).status_code == 200
    console.post(page_of(AuthToken.objects.get(user=console.user), "delete"))
    assert Client().get("/api/v1/agents", headers=headers).status_code == 401


def log_in(username, password, address="127.0.0.1"):
    return Client(REMOTE_ADDR=address).post("/admin/login/", {"username": username, "password": password})


@pytest.fixture
def ann():
    user = member_of(VIEWERS, username="ann")
    user.set_password(PASSWORD)
    user.save()


@pytest.mark.usefixtures("ann")
def test_changing_ones_own_password_is_audited():
    console, new = Console(User.objects.get(username="ann")), "another-unusual-phrase"
    for old in ("wrong", PASSWORD):
        fields = {"old_password": old, "new_password1": new, "new_password2": new}
        console.post("/admin/password_change/", fields)
    assert list(AuditEntry.objects.values_list("actor_name", "target_name", "detail")) == [
        ("ann", "ann", {"password": "changed"})
    ]
    assert log_in("ann", new).status_code == 302


def test_a_token_from_the_command_line_is_audited(admin):
    call_command("create_token")
    assert list(AuditEntry.objects.values_list("actor_name", "action")) == [("command line", "token created")]


@pytest.mark.usefixtures("ann")
def test_repeated_wrong_passwords_stop_logins_from_that_address_for_a_while():
    assert not any("Too many" in log_in("ann", "wrong").text for _ in range(logins.TRIES_PER_ADDRESS))
    assert "Too many failed logins" in log_in("ann", PASSWORD).text
    assert log_in("ann", PASSWORD, "127.0.0.2").status_code == 302
    with time_machine.travel(timezone.now() + timedelta(minutes=logins.WINDOW_MINUTES, seconds=1)):
        assert log_in("ann", PASSWORD).status_code == 302
    assert not LoginAttempt.objects.exists()


@pytest.mark.usefixtures("ann")
def test_wrong_passwords_from_many_addresses_add_up(monkeypatch):
    monkeypatch.setattr(logins, "TRIES_PER_ACCOUNT", 3)
    for number in range(3):
        log_in("ann", "wrong", f"127.0.1.{number}")
    assert "Too many failed logins" in log_in("ann", PASSWORD).text
