from inbox.models.admissions import Admission, InboxState
from inbox.models.chats import Alias, Channel, ChannelPlacement, Conversation, ReportState, SourceEvent
from inbox.models.feedback import AnswerUse, Memory, Vote
from inbox.models.handovers import Handover
from inbox.models.messages import Attachment, Exposure, Message, Stage
from inbox.models.quotes import Quote
from inbox.models.reply_files import ReplyFile
from inbox.models.schedules import EventHook, Run, Schedule, Wake
from inbox.models.sessions import (
    Assignment,
    DailyUsage,
    OutputEvent,
    Question,
    Session,
    StoredQuote,
    ToolCall,
    Turn,
)
from inbox.models.trials import McpListing, TrialUsage

__all__ = [
    "Admission",
    "Alias",
    "AnswerUse",
    "Assignment",
    "Attachment",
    "Channel",
    "ChannelPlacement",
    "Conversation",
    "DailyUsage",
    "EventHook",
    "Exposure",
    "Handover",
    "InboxState",
    "McpListing",
    "Memory",
    "Message",
    "OutputEvent",
    "Question",
    "Quote",
    "ReplyFile",
    "ReportState",
    "Run",
    "Schedule",
    "Session",
    "SourceEvent",
    "Stage",
    "StoredQuote",
    "ToolCall",
    "TrialUsage",
    "Turn",
    "Vote",
    "Wake",
]
