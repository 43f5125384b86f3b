import pytest
import time_machine


@pytest.fixture(autouse=True)
def _friday_morning():
    """08:00 UTC on the Friday before Europe's clocks go forward."""
    with time_machine.travel("2027-03-26T08:00:00Z"):
        yield


@pytest.fixture
def create(api, bot):
    """Posts to a route, for `bot` and the room `ops` unless told otherwise."""

    def created(route, **fields):
        response = api.post(f"/api/v1/{route}", {"deployment_id": bot.id, "room": "ops", **fields})
        assert response.status_code == 201, response.json()
        return response.json()

    return created
