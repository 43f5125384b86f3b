"""A Deployment's time zone, through the API."""

import pytest

from deployments.models import Deployment


def test_it_is_utc_unless_given(make_bot):
    make_bot()
    make_bot(timezone="Asia/Tokyo")

    assert sorted(Deployment.objects.values_list("timezone", flat=True)) == ["Asia/Tokyo", "UTC"]


@pytest.mark.parametrize("name", ["Mars/Olympus", "Europe", "../UTC", "localtime", "+02:00", ""])
def test_an_unknown_one_is_refused(api, bot, name):
    deployment = Deployment.objects.get()

    response = api.patch(f"/api/v1/deployments/{deployment.pk}", {"timezone": name})

    assert response.status_code == 400
    assert "timezone" in response.content.decode()
    assert Deployment.objects.get().timezone == "UTC"
