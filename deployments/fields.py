"""A model field for secrets."""

import base64
import json
from typing import Any

from django.db import models
from django_cryptography.fields import EncryptedMixin

from astrabox.common.redaction import remember_secret
from deployments.encryption import keys

_DUMP_PREFIX = "encrypted:"


class EncryptedJSONField(EncryptedMixin, models.Field):
    """A JSON value, stored encrypted. The library's own field would pickle it and could not rotate keys."""

    wasinstance = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"editable": False, "blank": True, **kwargs})

    def _dump(self, value: Any) -> bytes:
        remember_secret(value)
        return keys.encrypt(json.dumps(value).encode())

    def _load(self, value: bytes) -> Any:
        loaded = json.loads(keys.decrypt(value))
        remember_secret(loaded)
        return loaded

    def deconstruct(self) -> Any:
        return models.Field.deconstruct(self)

    def clone(self) -> Any:
        return models.Field.clone(self)

    def value_to_string(self, obj: models.Model) -> str:
        """Serialise the value as ciphertext, so that `dumpdata` prints no secret."""
        return _DUMP_PREFIX + base64.b64encode(self._dump(self.value_from_object(obj))).decode()

    def to_python(self, value: Any) -> Any:
        if isinstance(value, str) and value.startswith(_DUMP_PREFIX):
            return self._load(base64.b64decode(value.removeprefix(_DUMP_PREFIX)))
        return value
