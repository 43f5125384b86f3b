"""Turning every failure into `{"code", "message"}`, with `fields` where it helps."""

import logging
from typing import Any

from django.conf import settings
from django.core import exceptions as django_errors
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions as drf_errors
from rest_framework.response import Response

from astrabox.common import limits
from astrabox.common.payloads import invalid, storable
from astrabox.common.redaction import describe_error, redact
from astrabox.common.utils.errors import APIError

logger = logging.getLogger(__name__)


def handle_exception(error: Exception, context: Any) -> Response:
    refusal = _as_api_error(error)
    body: dict[str, Any] = {"code": refusal.code, "message": redact(str(refusal.message))}
    if refusal.fields:
        body["fields"] = refusal.fields
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(refusal.status_code)
    return Response(storable(body), status=refusal.status_code, headers=headers)


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    message = "There is no such route. Routes are under /api/v1 and have no trailing slash."
    return JsonResponse({"code": "NOT_FOUND", "message": message}, status=404)


def _as_api_error(error: Exception) -> APIError:
    match error:
        case APIError():
            return error
        case drf_errors.ValidationError():
            return invalid(_flatten(error.detail))
        case drf_errors.APIException():
            return APIError(error.default_code.upper(), str(error.detail), error.status_code)
        case Http404():
            return APIError("NOT_FOUND", "There is no such object.", 404)
        case django_errors.RequestDataTooBig():
            return APIError("BODY_TOO_LARGE", f"The body is larger than {limits.BODY_BYTES} bytes.", 413)
        case django_errors.TooManyFilesSent():
            most = settings.DATA_UPLOAD_MAX_NUMBER_FILES
            return APIError("INVALID_REQUEST", f"A request may hold {most} files. Send the rest in another.")
        case django_errors.SuspiciousOperation() | django_errors.ValidationError():
            return APIError("INVALID_REQUEST", describe_error(error))
        case OperationalError() | InterfaceError():
            logger.error("The database is unavailable: %s", describe_error(error))
            return APIError(
                "STORAGE_UNAVAILABLE", "The database is unavailable. Send the request again.", 503
            )
    logger.error("A request failed.", exc_info=error)
    return APIError("INTERNAL_ERROR", "The request failed. The server's log has the cause.", 500)


def _flatten(detail: Any, path: str = "") -> dict[str, list[str]]:
    if isinstance(detail, dict):
        nested = (_flatten(item, f"{path}.{key}".lstrip(".")) for key, item in detail.items())
        return {key: problems for found in nested for key, problems in found.items()}
    return {path: [str(problem) for problem in detail] if isinstance(detail, list) else [str(detail)]}
