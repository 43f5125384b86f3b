"""The routes of knowledge bases and their documents, and the shapes of a search."""

import io
from pathlib import PurePosixPath
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from astrabox.api.requests import JsonParser, StrictSerializer, validated
from astrabox.api.routing import Resource
from astrabox.common import limits
from deployments import actions
from deployments.actions.records import refuse
from deployments.api.views import ConfiguredResource
from deployments.models import Document, KnowledgeBase

# As Markdown, a YAML file would lose its first document as front matter.
_KINDS_OF_TEXT = {".html": "html", ".htm": "html", ".xhtml": "html", ".yaml": "plain", ".yml": "plain"}


class KnowledgeBaseSerializer(StrictSerializer, serializers.ModelSerializer[KnowledgeBase]):
    class Meta:
        model = KnowledgeBase
        fields = [
            "id",
            "name",
            "kind",
            "url",
            "base_url",
            "refresh_hours",
            "state",
            "document_count",
            "passage_count",
            "error",
            "learned_at",
            "created_at",
        ]


class DocumentSerializer(serializers.ModelSerializer[Document]):
    document = serializers.CharField(source="name")
    url = serializers.CharField()
    state = serializers.ChoiceField(Document.State.choices)

    class Meta:
        model = Document
        fields = ["id", "document", "title", "url", "state", "error", "passage_count"]


class UploadedSerializer(serializers.Serializer[Any]):
    results = DocumentSerializer(many=True)


class TextUploadSerializer(StrictSerializer):
    name = serializers.CharField(max_length=limits.KEY_CHARS)
    text = serializers.CharField(trim_whitespace=False)


class FileUploadSerializer(serializers.Serializer[Any]):
    file = serializers.ListField(child=serializers.FileField())


class KnowledgeBases(ConfiguredResource):
    queryset = KnowledgeBase.objects.all()
    serializer_class = KnowledgeBaseSerializer
    lookup_value_regex = Resource.lookup_value_regex
    filterset_fields = ["name", "kind", "state"]
    save = staticmethod(actions.save_knowledge_base)

    def perform_destroy(self, instance: KnowledgeBase) -> None:
        actions.delete_knowledge_base(instance, actor=self.actor)

    @extend_schema(request=None)
    @action(["POST"], detail=True, permission="deployments.change_knowledgebase")
    def sync(self, request: Request, pk: str) -> Response:
        """Learn it again. Its `state` becomes `ready` or `failed` when that is over."""
        return Response(
            self.serializer_class(actions.sync_knowledge_base(self.get_object(), actor=self.actor)).data
        )


class Documents(mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, Resource):
    queryset = Document.objects.filter(current=True).select_related("base").defer("text")
    serializer_class = DocumentSerializer
    parser_classes = [JsonParser, MultiPartParser]
    ordering = "id"

    def check_permissions(self, request: Request) -> None:
        verb = "view" if request.method in ("GET", "HEAD") else "change"
        self.permission = f"deployments.{verb}_knowledgebase"
        super().check_permissions(request)

    def get_queryset(self) -> QuerySet[Document]:
        return super().get_queryset().filter(base=self._base())

    @extend_schema(
        request={"application/json": TextUploadSerializer, "multipart/form-data": FileUploadSerializer},
        responses={201: UploadedSerializer},
    )
    def create(self, request: Request, base_id: str) -> Response:
        """Add files, or replace those of the same names. One that cannot be read gets an `error`."""
        stored = actions.upload_documents(self._base(), self._files(request), actor=self.actor)
        return Response(UploadedSerializer({"results": stored}).data, status=201)

    def _files(self, request: Request) -> list[tuple[str, Any, str]]:
        if not request.content_type.startswith("multipart/"):
            given = validated(TextUploadSerializer, request.data)
            # The text may have been taken from a PDF whose name it keeps.
            kind = _KINDS_OF_TEXT.get(PurePosixPath(given["name"].lower()).suffix, "markdown")
            return [(given["name"], io.BytesIO(given["text"].encode()), f"text/{kind}; charset=utf-8")]
        files = [file for field in request.FILES for file in request.FILES.getlist(field)]
        if not files:
            raise refuse("file", "Attach at least one file.")
        return [
            (file.name or "", file, f"{file.content_type}; charset={file.charset or ''}") for file in files
        ]

    def perform_destroy(self, instance: Document) -> None:
        actions.delete_document(instance, actor=self.actor)

    def _base(self) -> KnowledgeBase:
        return get_object_or_404(KnowledgeBase, pk=self.kwargs["base_id"])
