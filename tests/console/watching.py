"""What the tests of the chat, the histories and the simulator share."""

import re
import uuid

from django.contrib.auth.models import Group
from django.test import Client

from deployments.users.permissions import make_groups
from tests.factories import UserFactory

HOSTILE = "<img src=x onerror=alert(1)>\"'><script>alert(2)<\\/script>{{7*7}}"
FRAGMENT = {"x-fragment": "1"}


def member_of(group, **fields):
    """A logged-in client, whose `user` is in the ready-made group, or in none."""
    client = Client()
    client.user = UserFactory(is_staff=True, **fields)
    if group:
        if not Group.objects.exists():
            make_groups()
        client.user.groups.add(Group.objects.get(name=group))
    client.force_login(client.user)
    return client


def shown(client, url, **query):
    response = client.get(url, query or None, follow=True)
    assert response.status_code == 200
    return response.text


def hook(server, deployment, text, **fields):
    """Send a webhook message to a real server, and return its ID."""
    payload = {"message_id": uuid.uuid4().hex, "sender": "ann", "text": text, **fields}
    return server.trigger(deployment, **payload).raise_for_status().json()["id"]


def post_form(context, url, **fields):
    """Save a form with a browser context's cookies, without the cost of drawing a page."""
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', context.request.get(url).text())[1]
    response = context.request.post(url, form={"csrfmiddlewaretoken": token, **fields}, max_redirects=0)
    assert response.status == 302


def assert_no_markup_from_text(page):
    assert page.locator("#content :is(img, script, [onerror])").count() == 0
