"""Every column that can hold text belongs to a store, or is known to hold nothing that people said."""

from datetime import timedelta

import pytest
from django.apps import apps
from django.db.models import FileField, Q
from django.utils import timezone

from channels_app.operations.erasure import erase
from channels_app.operations.retention import prune
from inbox.models import Alias, SourceEvent
from inbox.privacy import stores

OUR_APPS = ("astrabox", "channels_app", "deployments", "inbox", "judges")
TEXT_TYPES = ("BinaryField", "CharField", "FileField", "JSONField", "SlugField", "TextField")

NO_CHAT_TEXT = {
    # IDs, routes, counts and our own codes. An erasure keeps the sender's ID.
    "channels_app.Delivery": "mentions reply_context receipts",
    "channels_app.SourceConnection": "cursor error",
    "channels_app.Subscription": "reply_context",
    "deployments.SavedAnswer": "author",
    "inbox.Alias": "key same_as",
    "inbox.AnswerUse": "author",
    "inbox.Channel": "lane key",
    "inbox.ChannelPlacement": "key reply_in",
    "inbox.Conversation": "key",
    "inbox.McpListing": "error",
    "inbox.Message": "dedup_key participant reply_context private_reply_context frame tier",
    "inbox.Question": "key asker",
    "inbox.Quote": "key tier",
    "inbox.ReplyFile": "media_type problem",
    "inbox.Run": "key cause skip_code skip_reason",
    "inbox.Session": "key",
    "inbox.SourceEvent": "participant",
    "inbox.ToolCall": "call_id name",
    "inbox.Turn": "file_ids inputs",
    "inbox.Vote": "participant receipt emoji key",
    "inbox.Wake": "key",
    "judges.Allowance": "key",
    # What administrators write, and the record of what they did.
    "channels_app.Room": "title",
    "deployments.AccountLink": "participant",
    "deployments.Agent": "name instructions notes runtime runtime_config tools knowledge secret headers",
    "deployments.AuditEntry": "actor_name action target_type target_id target_name detail",
    "deployments.Deployment": (
        "name scene channel_config response_instruction allowed_participants access chat_policy "
        "credentials secret helpers timezone"
    ),
    "deployments.Document": "name title text digest recipe error",
    "deployments.FeatureContext": "name instructions tools when",
    "deployments.Installation": "key_fingerprint configuration_stamp",
    "deployments.KnowledgeBase": "name url base_url folder recipe version error",
    "deployments.LoginAttempt": "account address",
    "deployments.McpServer": "name url command secrets",
    "deployments.ModelEndpoint": "name model_name base_url api_key",
    "deployments.Passage": "headings text words vector",
    "deployments.Role": "name instructions tools approve contexts channels knowledge",
    "deployments.SentForm": "digest led_to",
    "deployments.Team": "name",
    "inbox.EventHook": "name room reply_context instruction secret",
    "inbox.Schedule": "name room reply_context instruction cron timezone",
}


def text_columns(model):
    """The columns that can hold any text. One with fixed choices cannot."""
    return {
        f"{model._meta.label}.{field.name}"
        for field in model._meta.concrete_fields
        if field.get_internal_type() in TEXT_TYPES and not field.choices
    }


def all_columns():
    return {
        column
        for model in apps.get_models()
        if model._meta.app_label in OUR_APPS
        for column in text_columns(model)
    }


def in_stores():
    found = set()
    for store in stores.registered():
        found.update(f"{store.model._meta.label}.{name}" for name in store.columns)
        found.update(*map(text_columns, store.deletes))
    return found


def listed():
    return {f"{label}.{name}" for label, names in NO_CHAT_TEXT.items() for name in names.split()}


def test_every_text_column_is_in_a_store_or_listed_as_holding_no_chat_text():
    forgotten = sorted(all_columns() - in_stores() - listed())
    assert not forgotten, (
        f"Add {forgotten} to a Store in the app's stores.py (see 'Adding a store' in docs/architecture.md). "
        "If nothing that people said can get there, add it to NO_CHAT_TEXT."
    )


def test_every_named_column_exists_and_is_named_once():
    assert (in_stores() | listed()) - all_columns() == set()
    assert in_stores() & listed() == set()


def test_a_store_of_files_clears_them_itself():
    """Setting the column to its default would leave the file on disk."""
    for store in stores.registered():
        fields = map(store.model._meta.get_field, store.columns)
        assert store.clear or not any(isinstance(field, FileField) for field in fields), store.name


@pytest.fixture
def copies(bot, monkeypatch):
    """A new store that declares only what it must. Its rows are Aliases, each with a copy of an event."""

    def of(events):
        return Q(key__in=[f"copy:{pk}" for pk in events.values_list("pk", flat=True)])

    store = stores.Store(
        name="copies",
        model=Alias,
        columns=("same_as",),
        agents=("deployment__agent",),
        recall=lambda event_ids: of(SourceEvent.objects.filter(pk__in=event_ids)),
        erase=lambda person: of(person.events),
        prune=lambda cutoff: of(SourceEvent.objects.filter(created_at__lt=cutoff)),
    )
    monkeypatch.setattr(stores, "_registered", [*stores.registered(), store])
    for sender, text in (("ann", "zebra"), ("bob", "giraffe")):
        event = bot.send(text, room="ops", sender=sender, message_id=text).event
        Alias.objects.create(deployment=bot.deployment, key=f"copy:{event.pk}", same_as=text)
    SourceEvent.objects.filter(text="zebra").update(created_at=timezone.now() - timedelta(days=31))
    return lambda: sorted(Alias.objects.values_list("same_as", flat=True))


@pytest.mark.store
def test_a_recall_reaches_a_new_store(bot, copies):
    bot.send(recall="zebra")
    assert copies() == ["", "giraffe"]


@pytest.mark.store
@pytest.mark.parametrize(
    "remove", [lambda: erase("ann", actor=None), lambda: prune(30)], ids=["erase", "prune"]
)
def test_erasing_and_pruning_reach_a_new_store_and_count_it_once(copies, remove):
    assert remove()["copies"] == 1
    assert copies() == ["", "giraffe"]
    assert remove()["copies"] == 0
