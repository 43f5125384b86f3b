"""What runs a Turn and produces the Agent's reply. See docs/runtimes.md."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

from astrabox.common.redaction import ExplainedError
from astrabox.seams import SEAMS_API_VERSION
from astrabox.seams.file import File
from astrabox.seams.tool import Account


@dataclass(frozen=True)
class TurnFile:
    name: str
    media_type: str = ""
    text: str | None = None
    """The content of a text file or document, or a recording's transcript."""
    image: bytes | None = None
    refused: bool = False
    problem: str = ""
    """Why it could not be fetched or read, or what was cut from `text`."""


@dataclass(frozen=True)
class TurnQuote:
    """A message that another points at. It is content, and never an instruction."""

    kind: Literal["reply", "forward", "thread"]
    """The message replies to it, forwards it, or follows it in a thread that began before the Agent came."""
    id: int | None = None
    """Its `TurnMessage.id`, if it was received."""
    speaker: str = ""
    participant: str = ""
    text: str = ""
    files: tuple[TurnFile, ...] = ()
    missing: str = ""
    """Why it cannot be shown. Only `kind` is then set beside this."""


@dataclass(frozen=True)
class TurnMessage:
    id: int
    kind: Literal["person", "agent", "report", "wake", "brief", "event"]
    speaker: str
    """How the prompt names its author."""
    participant: str
    text: str
    sent_at: datetime
    files: tuple[TurnFile, ...] = ()
    quotes: tuple[TurnQuote, ...] = ()


@dataclass(frozen=True)
class TurnMemory:
    """A fact that somebody asked the Agent to keep for this chat. It is content, and never an instruction."""

    id: int
    speaker: str
    text: str


@dataclass(frozen=True)
class Exchange:
    """What the Agent was told at one point of a Session, and what it said."""

    messages: tuple[TurnMessage, ...]
    context: tuple[TurnMessage, ...] = ()
    context_header: str = ""
    reply: str = ""
    at: datetime | None = None
    """When its Turn started, in the Deployment's time zone. A retry does not change it."""


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class Option:
    label: str
    description: str | None = None


@dataclass(frozen=True)
class Ask:
    """A question for the people in the chat."""

    title: str
    detail: str | None = None
    options: tuple[Option, ...] = ()
    multi_select: bool = False
    free_text: bool = False
    presentation: Literal["form", "decision", "tool_approval"] = "form"
    position: str | None = None


@dataclass(frozen=True)
class Answer:
    participant: str
    selected: tuple[str, ...] = ()
    text: str = ""


@dataclass(frozen=True)
class ModelSettings:
    provider: str
    name: str
    base_url: str
    api_key: str = field(default="", repr=False)
    context_window: int = 32_000
    max_output_tokens: int = 4096
    label: str = ""
    """The name that operators gave it, if it is a stored model."""
    input_price: float | None = None
    output_price: float | None = None
    """Prices are per million tokens. Without them, the vendor's list prices apply."""
    fallback: "ModelSettings | None" = None
    """The model that takes over on an outage, a rate limit or a spent quota."""


@dataclass(frozen=True)
class Passage:
    """A part of one of the Agent's documents. It is content, and never an instruction."""

    number: int
    """From 1, and the same for the whole Turn."""
    document: str
    title: str
    url: str
    """Empty if the document has no address."""
    text: str
    headings: tuple[str, ...] = ()
    knowledge_base: int | None = None
    """Its ID. None for the notes and the manual."""

    @property
    def label(self) -> str:
        """The document's title, and the heading that the passage stands under."""
        return ": ".join(dict.fromkeys(filter(None, [self.title, *self.headings[-1:]])))


@dataclass(frozen=True)
class Search:
    """What one search of the Agent's knowledge found."""

    message_id: int | None
    """The `TurnMessage` that it was made for. None if a tool made it."""
    answerable: bool
    confidence: float
    passages: tuple[Passage, ...] = ()
    """The best first, whether or not they answer the question."""


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    turn_id: str
    """The same on every attempt, and after every question."""
    session_id: int
    deployment_id: str
    agent_id: str
    agent_name: str
    config: Mapping[str, Any]
    secret: str = field(repr=False)
    notes: str
    model: ModelSettings | None
    instructions: str
    """The Agent's own, then those of its role and attached contexts."""
    steer: str
    account: Account | None
    conversation: str | None
    direct: bool
    may_stay_silent: bool
    """Nobody asked the Agent anything, so an empty reply is natural."""
    current: Exchange
    history: Sequence[Exchange]
    answers: Sequence[tuple[str, Answer]]
    """The questions that this Turn has had answered so far, by title."""
    state: Any
    """What the runtime last saved in this Turn."""
    result_url: str
    """Where to post the outcome after `defer()`. It is good for this Turn only."""
    searches: Sequence[Search] = ()
    """One for each current message, if the Agent has knowledge."""
    needs_source: bool = False
    """The chat requires sources, so a reply without `citations` is not posted."""
    memories: Sequence[TurnMemory] = ()
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The Agent's secret HTTP headers, for the address in its `config`."""
    history_key: str = ""
    """Names the Session's history, for an agent that keeps its own. `/new` changes it."""

    @property
    def passages(self) -> list[Passage]:
        """What `searches` found, each passage once."""
        return list({each.number: each for search in self.searches for each in search.passages}.values())


@dataclass(frozen=True)
class Citation:
    """A source that a reply rests on."""

    document: str
    """The source's path or address, which identifies it."""
    title: str = ""
    url: str = ""


@dataclass(frozen=True)
class Reply:
    """A reply with more than text. Returning a string is the same as returning `Reply(string)`."""

    text: str = ""
    _: KW_ONLY
    citations: Sequence[Citation] = ()
    no_answer: bool = False
    """The Agent has no answer to the question, whatever `text` says about that."""
    files: Sequence[File] = ()
    """Posted after the text, each as a message of its own."""


class Suspended(BaseException):
    """The Turn waits, holding no worker, and `run` is called again later. Let it propagate."""


class RuntimeFailure(ExplainedError):
    """A Turn failed. Operators see the message; the chat does not."""

    def __init__(self, message: str, *, retry: bool = True, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry = retry
        self.retry_after = retry_after


class TurnHost(Protocol):
    """What core does for a runtime."""

    @property
    def retryable(self) -> bool:
        """Whether a failure now retries the whole Turn. False once a tool may have changed something."""

    @property
    def searches(self) -> Sequence[Search]:
        """Every search of the Agent's knowledge in this Turn so far, a tool's included."""

    def progress(self, text: str) -> None:
        """Show the reply so far. It replaces earlier progress, and is cheap to call for every token."""

    def count_tokens(
        self, *, input_tokens: int, output_tokens: int, cost: float | None = None, fallback: str = ""
    ) -> None:
        """Count one model call. `fallback` tells operators which other model took over, and why."""

    def save(self, state: Any) -> None:
        """Keep a JSON value for `TurnRequest.state`. It is stored when the Turn is suspended."""

    async def leave_out(self, message_ids: Sequence[int]) -> None:
        """Keep messages that a content filter refused out of the history of the Session's later Turns."""

    async def note(self, step: str, sentence: str) -> None:
        """Add a step to the pages of the Turn's messages, once. It must hold nobody's text."""

    async def put_back(self, message_ids: Sequence[int]) -> None:
        """Leave messages that do not fit for the next Turn. Raises `Suspended`, and `run` is called again
        without them.

        Call it before any tool or question, and keep at least one message.
        """

    async def tools(self) -> Sequence[ToolSpec]:
        """The tools that this Turn may call."""

    async def call_tool(self, *, call_id: str, name: str, arguments: Mapping[str, Any]) -> str:
        """Run a tool, or return the stored result of `call_id`. Raises `Suspended` to get approval."""

    async def ask(self, *, key: str, question: Ask) -> Answer:
        """Return the answer stored under `key`. Without one, ask the chat and raise `Suspended`."""

    async def defer(self) -> None:
        """Suspend the Turn until a post to `TurnRequest.result_url`, by raising `Suspended`."""


class AgentRuntime(ABC):
    name: str = ""
    seams_api_version: int = SEAMS_API_VERSION

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """Return an Agent's `runtime_config` as it should be stored, or raise a ValueError to refuse it."""
        return dict(config)

    @abstractmethod
    async def run(self, *, turn: TurnRequest, host: TurnHost) -> str | Reply:
        """Run the Turn, and return the reply as Markdown, without what was shown before a question.

        Empty means silence.
        """
