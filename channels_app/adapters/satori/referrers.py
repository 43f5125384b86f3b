"""Encrypts an event's `referrer`, so that it can be stored until the reply.

It can hold a platform's callback token, and a reply route is stored in clear. So it is encrypted under the
Deployment's secret, which core keeps encrypted and which Satori has no other use for.
"""

import base64
import hmac
import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken


def seal(referrer: Any, secret: str) -> str | None:
    return None if referrer is None else _cipher(secret).encrypt(json.dumps(referrer).encode()).decode()


def unseal(sealed: str | None, secret: str) -> Any:
    """Decrypt a referrer. Return None if there was none, or if the secret has been rotated since."""
    try:
        return json.loads(_cipher(secret).decrypt(sealed)) if sealed else None
    except InvalidToken:
        return None


def _cipher(secret: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hmac.digest(secret.encode(), b"satori referrer", "sha256")))
