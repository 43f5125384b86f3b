"""Who may call the API."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from knox.auth import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

_VERBS = {"POST": "add", "PATCH": "change", "PUT": "change", "DELETE": "delete"}


class BearerAuthentication(TokenAuthentication):
    def authenticate_credentials(self, token: bytes) -> Any:
        if not token.isalnum():
            raise AuthenticationFailed("Invalid token.")
        return super().authenticate_credentials(token)


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "From `astrabox create_token`."}


class ModelPermissions(BasePermission):
    """Require the view's `permission`, or by default Django's permission for the method and model."""

    def has_permission(self, request: Request, view: Any) -> bool:
        needed = getattr(view, "permission", None)
        if needed is None:
            meta = view.queryset.model._meta
            needed = f"{meta.app_label}.{_VERBS.get(request.method or '', 'view')}_{meta.model_name}"
        self.message = f"This needs the permission {needed}."
        return request.user.has_perm(needed)
