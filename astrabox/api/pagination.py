"""Paging lists by cursor, as `{"results", "next"}`."""

from typing import Any

from rest_framework import pagination, serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from astrabox.common.utils.errors import APIError

PAGE_SIZE = 50
LARGEST_PAGE = 500


def page_size(request: Request) -> int:
    try:
        limit = serializers.IntegerField(min_value=1).run_validation(
            request.query_params.get("limit", PAGE_SIZE)
        )
    except serializers.ValidationError as error:
        raise serializers.ValidationError({"limit": error.detail}) from None
    return min(limit, LARGEST_PAGE)


def invalid_cursor() -> APIError:
    return APIError("INVALID_CURSOR", "The cursor does not belong to this list. Follow `next` as it is.")


class CursorPagination(pagination.CursorPagination):
    page_size_query_param = "limit"

    def get_page_size(self, request: Request) -> int:
        return page_size(request)

    def get_ordering(self, request: Request, queryset: Any, view: Any) -> tuple[str, ...]:
        return (getattr(view, "ordering", "-id"),)

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any] | None:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (NotFound, ValueError, OverflowError):
            raise invalid_cursor() from None

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": "string", "nullable": True}}
        return {"type": "object", "required": ["results", "next"], "properties": properties}
