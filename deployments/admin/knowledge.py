"""Knowledge bases: adding documents, seeing what became of them, and trying a search."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.views.decorators.http import require_POST

from astrabox.common.payloads import storable
from deployments import actions
from deployments.admin.base import ConsoleAdmin, actor_of, badge, confirmation
from deployments.admin.fields import FilesField
from deployments.admin.forms import RowForm, Section
from deployments.knowledge.search import search_base
from deployments.models import Agent, KnowledgeBase

Kind, State = KnowledgeBase.Kind, KnowledgeBase.State

_DOCUMENTS_PER_PAGE = 50
_TONES: dict[str, str] = {State.READY: "good", State.FAILED: "bad"}


class KnowledgeBaseForm(RowForm):
    action = staticmethod(actions.save_knowledge_base)
    uploads = FilesField(
        label="Files",
        help_text="Markdown, text, HTML, PDF, DOCX or XLSX, up to 25 MiB at a time. "
        "A file replaces one of the same name.",
    )
    agent = forms.ModelChoiceField(
        Agent.objects.filter(archived=False).order_by("name"),
        label="Give it to",
        required=False,
        empty_label="No Agent yet",
    )

    class Meta:
        model = KnowledgeBase
        fields = ["name", "url", "base_url", "refresh_hours"]
        labels = {"url": "Site's address", "refresh_hours": "Hours between readings"}
        help_texts = {"refresh_hours": "How often its site or folder is read again. Empty for never."}

    def prepare(self) -> None:
        if self.row is None:
            self._prepare_new()
            return
        is_site = self.row.kind == Kind.SITE
        for name in ("agent", *(("uploads", "base_url") if is_site else ("url",))):
            del self.fields[name]
        if not self.row.has_source:
            del self.fields["refresh_hours"]
        if is_site:
            self.fields["url"].disabled = not self.actor.has_perm("deployments.crawl_site")
        self.sections = [
            Section("Add documents", ["uploads"]),
            Section("Settings", ["name", "url", "base_url", "refresh_hours"], folded=True),
        ]

    def _prepare_new(self) -> None:
        self.initial["agent"] = Agent.objects.filter(archived=False).order_by("created_at").last()
        if not self.actor.has_perm("deployments.change_agent"):
            del self.fields["agent"]
        if not self.actor.has_perm("deployments.crawl_site"):
            del self.fields["url"], self.fields["refresh_hours"]
        self.sections = [
            Section("Knowledge base", ["name", "agent"]),
            Section(
                "Upload files", ["uploads", "base_url"], "For a whole folder, run: astrabox learn FOLDER"
            ),
            Section("Or read a site", ["url", "refresh_hours"]),
        ]

    def clean(self) -> None:
        if self.cleaned_data.get("url") and self.cleaned_data.get("uploads"):
            self.add_error("url", "A knowledge base holds files or a site. Make one for each.")

    def act(self) -> KnowledgeBase:
        base: KnowledgeBase = super().act()
        if agent := self.cleaned_data.get("agent"):
            actions.save_agent(agent, {"knowledge": [*agent.knowledge, base.pk]}, actor=self.actor)
        if files := self.cleaned_data.get("uploads"):
            named = [(file.name, file, file.content_type or "") for file in files]
            actions.upload_documents(base, named, actor=self.actor)
        return base


@admin.register(KnowledgeBase)
class KnowledgeBaseAdmin(ConsoleAdmin):
    purpose = "A knowledge base holds documents that an Agent answers from: files, or the pages of a site."
    form = KnowledgeBaseForm
    page_template = "console/setup/knowledge.html"
    list_display = ["name", "source", "learnt", "unreadable", "status"]
    search_fields = ["name"]
    deletion_warning = "Its documents are deleted with it, and Agents no longer answer from them."

    def get_queryset(self, request: HttpRequest) -> QuerySet[KnowledgeBase]:
        failed = Q(documents__current=True, documents__error__gt="")
        return KnowledgeBase.objects.annotate(failures=Count("documents", filter=failed)).order_by("name")

    def source(self, base: KnowledgeBase) -> str:
        return base.url or "Files"

    @admin.display(description="Documents")
    def learnt(self, base: KnowledgeBase) -> int:
        return base.document_count

    def unreadable(self, base: Any) -> object:
        return badge(base.failures, "bad") if base.failures else 0

    @admin.display(description="State")
    def status(self, base: KnowledgeBase) -> str:
        return badge(base.get_state_display(), _TONES.get(base.state, "info"))

    def handle(self, request: HttpRequest, form: Any) -> HttpResponse | None:
        form.files = request.FILES
        response = super().handle(request, form)
        if response is None and request.FILES and "uploads" in form.fields:
            form.add_error("uploads", "Choose the files again. A browser does not keep them after an error.")
        return response

    def after_save(self, request: HttpRequest, row: KnowledgeBase, *, created: bool) -> str:
        return self.url("change", row)

    def form_context(self, request: HttpRequest, form: Any) -> dict[str, Any]:
        if (base := form.row) is None:
            return {}
        question = storable(request.GET.get("q", "")).strip()
        unreadable_first = base.documents.filter(current=True).defer("text").order_by("-error", "name")
        agents = Agent.objects.only("name", "knowledge").order_by("name")
        return {
            "state_badge": self.status(base),
            "agents": [agent for agent in agents if base.pk in agent.knowledge],
            "question": question,
            "found": search_base(base, question) if question else None,
            "documents": Paginator(unreadable_first, _DOCUMENTS_PER_PAGE).get_page(request.GET.get("page")),
        }

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("sync", require_POST(self.sync_view)),
            self.route("remove", self.remove_document_view),
            *super().get_urls(),
        ]

    def sync_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        base = self.row_or_404(request, object_id, to_change=True)
        actions.sync_knowledge_base(base, actor=actor_of(request))
        messages.success(request, f"“{base}” is being learnt again.")
        return redirect(self.url("change", base))

    def remove_document_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        base = self.row_or_404(request, object_id, to_change=True)
        name = storable(request.GET.get("document", ""))
        document = get_object_or_404(base.documents.defer("text"), current=True, name=name)
        if request.method != "POST":
            consequence = "Agents no longer answer from it."
            if not document.uploaded:
                consequence += " It returns when its site or folder is next read, if it is still there."
            back = self.url("change", base)
            return confirmation(request, f"Remove “{name}”?", consequence, button="Remove it", back_url=back)
        actions.delete_document(document, actor=actor_of(request))
        messages.success(request, f"Removed “{name}”.")
        return redirect(self.url("change", base))

    def remove(self, row: KnowledgeBase, actor: User) -> None:
        actions.delete_knowledge_base(row, actor=actor)


class KnowledgeField(forms.TypedMultipleChoiceField):
    """A box to tick for each knowledge base. Its value is a list of IDs."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            choices=lambda: KnowledgeBase.objects.order_by("name").values_list("pk", "name"),
            coerce=int,
            required=False,
            widget=forms.CheckboxSelectMultiple,
            **options,
        )
