"""The `models` routes."""

import pytest
from django.conf import settings

from deployments.model_choice import settings_of
from deployments.models import AuditEntry, ModelEndpoint
from tests.console.forms import member_of
from tests.factories import AgentFactory

MODELS = "/api/v1/models"
KEY = "sk-a-very-secret-key"


@pytest.fixture
def add(api):
    def added(name, **fields):
        response = api.post(MODELS, {"name": name, "model_name": "fake", **fields})
        assert response.status_code == 201, response.json()
        return response.json()["id"]

    return added


@pytest.mark.store
def test_an_agent_answers_with_its_model_and_the_key_is_never_shown(api, add, make_bot, model):
    pk = add("own", model_name="big", base_url=model.base_url, api_key=KEY)

    make_bot({"model": pk}).send("hi")

    assert (model.requests[0]["model"], model.requests[0].headers["authorization"]) == (
        "big",
        f"Bearer {KEY}",
    )
    shown = api.get(MODELS).json()["results"][0]
    assert (shown["key_configured"], "api_key" in shown) == (True, False)
    assert AuditEntry.objects.get(target_type="model").detail["api_key"] == "changed"


@pytest.mark.parametrize("change", [{"base_url": "http://127.0.0.1:9/v1"}, {"provider": "mistral"}])
def test_a_new_address_needs_the_key_again(api, add, change):
    url = f"{MODELS}/{add('one', api_key=KEY)}"
    assert list(api.patch(url, change).json()["fields"]) == ["api_key"]
    assert api.patch(url, {"name": "two"}).json()["key_configured"] is True
    assert api.patch(url, {**change, "api_key": ""}).json()["key_configured"] is False


def test_every_provider_but_azure_has_an_address_of_its_own(api, add):
    assert list(settings.MODEL_PROVIDER_URLS) == ModelEndpoint.Provider.values
    for provider in set(ModelEndpoint.Provider.values) - {"azure"}:
        assert settings_of(ModelEndpoint.objects.get(pk=add(provider, provider=provider))).base_url
    refused = api.post(MODELS, {"name": "a", "model_name": "a", "provider": "azure"})
    assert list(refused.json()["fields"]) == ["base_url"]


def test_a_cycle_of_fallbacks_is_refused_and_named(api, add):
    first = add("a")
    last = add("c", fallback=add("b", fallback=first))
    for fallback, cycle in ((first, "a → a"), (last, "a → c → b → a")):
        response = api.patch(f"{MODELS}/{first}", {"fallback": fallback})
        assert response.status_code == 400
        assert cycle in response.json()["fields"]["fallback"][0]


@pytest.mark.store
@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("input_price", price) for price in (-1, "NaN", "Infinity", "cheap")),
        *(("fallback", fallback) for fallback in (999, 10**30, "a", [1], True)),
        ("provider", "acme"),
        ("base_url", "localhost:11434"),
        ("api_kye", KEY),
    ],
)
def test_a_bad_field_is_named(api, field, value):
    response = api.post(MODELS, {"name": "a", "model_name": "a", field: value})
    assert (response.status_code, list(response.json()["fields"])) == (400, [field])


@pytest.mark.store
def test_a_model_in_use_is_not_deleted(api, add):
    spare = add("spare")
    main = add("main", fallback=spare)
    agent = AgentFactory(model_id=main)
    assert [api.delete(f"{MODELS}/{pk}").status_code for pk in (main, spare)] == [409, 409]
    agent.delete()
    assert [api.delete(f"{MODELS}/{pk}").status_code for pk in (main, spare)] == [204, 204]


@pytest.mark.store
def test_a_new_default_replaces_the_old_and_the_starter_follows(api, add):
    starter = AgentFactory(runtime="faq", follows_default_model=True)
    add("old", is_default=True)
    new = add("new", is_default=True)
    starter.refresh_from_db()
    assert (ModelEndpoint.objects.get(is_default=True).pk, starter.runtime) == (new, "model")
    api.delete(f"{MODELS}/{new}")
    starter.refresh_from_db()
    assert starter.runtime == "faq"


def test_an_operator_may_read_models_but_not_change_or_test_them(add, api_for, model):
    url, operator = f"{MODELS}/{add('a', base_url=model.base_url)}", api_for(member_of("Operators"))
    assert operator.get(url).status_code == 200
    tried = [operator.post(MODELS), operator.patch(url), operator.delete(url), operator.post(f"{url}/test")]
    assert {response.status_code for response in tried} == {403}
