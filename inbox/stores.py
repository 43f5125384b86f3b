"""The inbox's tables that hold people's text, and what a recall, `erase` and `prune` do to each."""

from django.db.models import Exists, OuterRef, Q

from deployments.models import SavedAnswer
from inbox.feedback import answers, memory
from inbox.messages import events, quotes
from inbox.models import (
    Assignment,
    Attachment,
    Channel,
    ChannelPlacement,
    Handover,
    Memory,
    Message,
    OutputEvent,
    Question,
    Quote,
    Run,
    Schedule,
    Session,
    SourceEvent,
    ToolCall,
    Turn,
)
from inbox.privacy import age, clearing, stored_quotes
from inbox.privacy.person import Person
from inbox.privacy.stores import Kept, Store, register


def _reading(person: Person) -> Q:
    """Choose the Turns that read the person's messages from a chat's log, whoever they answered."""
    return Q(pk__in=ToolCall.objects.filter(stored_quotes.quoting(person.events)).values("turn"))


def _quoting(person: Person) -> Q:
    """Choose the copies of the person's words and of the replies to them, and what they quoted themselves."""
    originals = ChannelPlacement.objects.filter(
        event__in=person.events,
        key=OuterRef("key"),
        channel__conversations__deployment=OuterRef("message__deployment"),
    )
    return Q(participant=person.participant) | Q(Exists(originals)) | Q(message__event__in=person.events)


register(
    Store(
        name="events",
        model=SourceEvent,
        columns=("text", "transcript", "sender_name"),
        deletes=(Attachment,),
        agents=("agent", "admissions__agent", "messages__deployment__agent"),
        recall=lambda event_ids: Q(pk__in=event_ids),
        erase=lambda person: Q(pk__in=person.events),
        prune=age.old_events,
        clear=clearing.clear_events,
        cleared=Q(wiped_at__isnull=False, sender_name=""),
        cut=lambda _, event_ids: events.wipe(event_ids),
    )
)
register(
    Store(
        name="quotes",
        model=Quote,
        columns=("text", "sender_name", "participant", "error"),
        deletes=(Attachment,),
        agents=("message__deployment__agent",),
        # `events.recall` finds the copies of a deleted message by its key, as it may have no event.
        recall=lambda event_ids: Q(message__event__in=event_ids),
        erase=_quoting,
        prune=lambda cutoff: Q(message__event__in=SourceEvent.objects.filter(age.old_events(cutoff))),
        clear=quotes.clear,
    )
)
register(
    Store(
        name="messages",
        model=Message,
        columns=("facts_data", "findings", "terms_data", "judge_usage", "reason", "steps", "error"),
        agents=("deployment__agent",),
        recall=Kept("Operators need to see what was decided, though a judge's reason may echo the text."),
        erase=lambda person: Q(participant=person.participant, due_at=None),
        prune=age.old_messages,
        clear=clearing.clear_messages,
        cleared=Q(steps=clearing.WIPED_STEPS),
    )
)
register(
    Store(
        name="chat_titles",
        model=Channel,
        columns=("title",),
        agents=("conversations__deployment__agent",),
        recall=Kept("A title is no part of a message."),
        erase=lambda person: Q(pk__in=person.messages.values("channel"), kind=Channel.Kind.DM),
        prune=Kept("The chat is still listed by it."),
    )
)
register(
    Store(
        name="sessions",
        model=Session,
        columns=("attached",),
        agents=("deployment__agent",),
        recall=Kept("The next Turn drops a feature context whose message was recalled."),
        erase=lambda person: (
            Q(pk__in=person.ended_turns.values("session")) | Q(assignment__in=person.ended_assignments)
        ),
        prune=age.old_sessions,
    )
)
register(
    Store(
        name="turns",
        model=Turn,
        columns=(
            "text",
            "citations",
            "searches",
            "asides",
            "contexts",
            "terms_data",
            "saved",
            "fallbacks",
            "error",
        ),
        agents=("agent",),
        recall=Kept("A reply outlasts its question. `events.recall` removes one that is itself recalled."),
        erase=lambda person: Q(pk__in=person.ended_turns),
        in_work=lambda person: Q(Q(pk__in=person.turns) | _reading(person), due_at__isnull=False),
        prune=age.old_turns,
        clear=clearing.clear_turns,
        cleared=Q(inputs__has_key="wiped"),
    )
)
register(
    Store(
        name="output_entries",
        model=OutputEvent,
        columns=("text", "data"),
        agents=("turn__agent",),
        recall=Kept("It records what the Agent wrote, and reaches no prompt."),
        erase=lambda person: Q(turn__in=person.ended_turns),
        prune=age.of_old_turns,
    )
)
register(
    Store(
        name="tool_calls",
        model=ToolCall,
        columns=("arguments", "result"),
        agents=("turn__agent",),
        recall=stored_quotes.quoting,
        erase=lambda person: (
            Q(turn__in=person.ended_turns) | Q(stored_quotes.quoting(person.events), turn__due_at=None)
        ),
        prune=age.of_old_turns,
        cut=stored_quotes.remove_lines,
    )
)
register(
    Store(
        name="questions",
        model=Question,
        columns=("ask_data", "answer"),
        agents=("turn__agent",),
        # A chosen option stands: its label is the Agent's own text, and a tool may have run on it.
        recall=lambda event_ids: Q(answer_event__in=event_ids, answer__has_key="text"),
        erase=lambda person: Q(turn__in=person.ended_turns),
        prune=age.of_old_turns,
        clear=clearing.clear_questions,
        cleared=Q(ask_data__title=""),
        cut=lambda rows, _: stored_quotes.remove_answers(rows),
    )
)
register(
    Store(
        name="assignments",
        model=Assignment,
        columns=("title", "terms_data"),
        agents=("agent",),
        recall=Kept("Work that has begun goes on, and its title is the Agent's own text."),
        erase=lambda person: Q(pk__in=person.ended_assignments),
        in_work=lambda person: Q(pk__in=person.busy_assignments),
        prune=lambda cutoff: Q(~Q(state=Assignment.State.RUNNING), created_at__lt=cutoff),
        clear=clearing.clear_assignments,
        cleared=Q(title=""),
    )
)
register(
    Store(
        name="reminders",
        model=Schedule,
        columns=("text",),
        agents=("deployment__agent",),
        recall=lambda event_ids: Q(message__in=Message.objects.filter(event__in=event_ids)),
        erase=lambda person: Q(message__in=person.messages),
        prune=lambda cutoff: Q(message__isnull=False, due_at=None, at__lt=cutoff),
        clear=lambda rows: rows.update(text="", due_at=None),
    )
)
register(
    Store(
        name="hook_payloads",
        model=Run,
        columns=("payload",),
        agents=("hook__deployment__agent",),
        recall=Kept("A payload is no chat message."),
        erase=lambda person: Q(pk__in=[]),  # A payload has no sender.
        prune=lambda cutoff: Q(created_at__lt=cutoff),
    )
)
register(
    Store(
        name="handovers",
        model=Handover,
        columns=("need",),
        agents=("conversation__deployment__agent",),
        recall=lambda event_ids: Q(pk__in=Handover.objects.about(event_ids)),
        erase=lambda person: Q(message__in=person.messages),
        prune=lambda cutoff: Q(ends_at__lt=cutoff),
    )
)
register(
    Store(
        name="saved_answers",
        model=SavedAnswer,
        columns=("answer", "made_by"),
        agents=("agent",),
        recall=lambda event_ids: Q(answer_event__in=event_ids),
        erase=lambda person: Q(answer_event__in=person.events),
        prune=lambda cutoff: Q(answer_event__in=SourceEvent.objects.filter(created_at__lt=cutoff)),
        clear=answers.remove,
    )
)
register(
    Store(
        name="saved_questions",
        model=SavedAnswer,
        columns=("question",),
        agents=("agent",),
        recall=lambda event_ids: Q(question_event__in=event_ids),
        erase=lambda person: Q(question_event__in=person.events),
        prune=lambda cutoff: Q(question_event__in=SourceEvent.objects.filter(created_at__lt=cutoff)),
        clear=answers.remove_questions,
    )
)
register(
    Store(
        name="memories",
        model=Memory,
        columns=("text",),
        agents=("agent",),
        recall=lambda event_ids: Q(event__in=event_ids),
        erase=lambda person: Q(event__in=person.events),
        prune=lambda cutoff: Q(created_at__lt=cutoff),
        clear=memory.remove,
    )
)
