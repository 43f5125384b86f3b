import json
from uuid import uuid4

import pytest
import yaml
from jsonschema import Draft202012Validator
from referencing import Registry, Resource
from referencing.jsonschema import DRAFT202012

from channels_app.adapters.matrix.provider import MatrixProvider
from tests.paths import PUBLIC_DATA

provider = MatrixProvider()

_RECORDED = PUBLIC_DATA / "platforms"


def binding(url, token="secret-token", user_id="@bot:localhost", **changes):
    return {
        "channel_config": {"homeserver_url": url, "user_id": user_id},
        "channel_credentials": {"access_token": token},
        "source_cursor": None,
        "may_join": lambda room_id, inviter, direct: True,
        "delivery_key": uuid4().hex,
        "delivery_part": 0,
    } | changes


def binding_of(synapse, bot, **changes):
    return binding(synapse.url, bot.token, bot.id, **changes)


def recorded(name):
    if not (_RECORDED / name).exists():
        pytest.skip(f"The recorded platform data ({name}) is not beside the repository.")
    return _RECORDED / name


def captured(name):
    return json.loads(recorded("synapse-capture/capture.json").read_text())[name]


def spec_example(path):
    """An example from the Matrix specification, merged with the ones that it extends."""
    example = json.loads(path.read_text())
    return spec_example(path.parent / example.pop("$ref")) | example if "$ref" in example else example


def assert_follows_schema(event, name):
    folder = recorded("matrix-spec/schema")

    def load(uri):
        contents = yaml.safe_load((folder / uri.removeprefix("https://schema.invalid/")).read_text())
        return Resource.from_contents(contents | {"$id": uri}, default_specification=DRAFT202012)

    schema = {"$ref": f"https://schema.invalid/{name}.yaml"}
    Draft202012Validator(schema, registry=Registry(retrieve=load)).validate(event)
