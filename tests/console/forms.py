"""Filling in a page's form through Django's test client, as a browser without scripts would."""

from html.parser import HTMLParser

from django.contrib.auth.models import Group
from django.test import Client

from deployments.users.permissions import make_groups
from tests.factories import UserFactory

HOSTILE = "<img src=x onerror=alert(1)>\"'</textarea>{{7*7}}"


class _MainForm(HTMLParser):
    """The values that the form whose ID ends in `_form` would send."""

    def __init__(self):
        super().__init__()
        self.values, self._inside, self._select, self._textarea = {}, False, None, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name = None if "disabled" in attrs else attrs.get("name")
        if tag == "form":
            self._inside = attrs.get("id", "").endswith("_form")
        elif not self._inside:
            return
        elif tag == "input" and name and attrs.get("type") not in ("checkbox", "radio"):
            self.values[name] = attrs.get("value", "")
        elif tag == "input" and name and "checked" in attrs:
            self.values.setdefault(name, []).append(attrs.get("value", "on"))
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select and ("selected" in attrs or self._select not in self.values):
            self.values[self._select] = attrs["value"]
        elif tag == "textarea":
            self._textarea = name

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea] = data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag == "textarea":
            self._textarea = None


class Console(Client):
    def __init__(self, user):
        super().__init__()
        self.user = user
        self.force_login(user)

    def values(self, url):
        response = self.get(url)
        assert response.status_code == 200
        return form_values(response)

    def submit(self, url, **changes):
        """None leaves a field out, as for a box that is not ticked."""
        values = self.values(url) | changes
        return self.post(url, {name: value for name, value in values.items() if value is not None})

    def save(self, url, **changes):
        response = self.submit(url, **changes)
        assert response.status_code == 302, errors(response)
        return response


def form_values(response):
    parser = _MainForm()
    parser.feed(response.text)
    return parser.values


def errors(response):
    return {name: " ".join(problems) for name, problems in response.context["form"].errors.items()}


def member_of(group, **fields):
    make_groups()
    user = UserFactory(is_staff=True, **fields)
    user.groups.add(Group.objects.get(name=group))
    return user


def page_of(row, view="change"):
    return f"/admin/{row._meta.app_label}/{row._meta.model_name}/{row.pk}/{view}/"
