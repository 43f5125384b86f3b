"""What a runtime posts about a Turn after it has accepted it."""

import base64
from typing import Annotated, Any, Literal

from django.core import signing
from pydantic import (
    AliasChoices,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from astrabox.common.payloads import PlatformPayload, invalid, problems_by_path
from astrabox.common.redaction import redact
from astrabox.common.utils.errors import APIError
from astrabox.seams.agent_runtime import Ask, Citation, Option, Reply
from astrabox.seams.file import File
from astrabox.server.address import public_url
from inbox.locks import team_lock
from inbox.models import Question, Turn
from inbox.turns import finish, guard, output, questions, reply_files
from inbox.turns.usage import Usage, added_to_turn
from inbox.turns.usage import record as record_usage

_SALT = "astrabox.turn"
_Label = Annotated[str, Field(min_length=1)]
_Count = Annotated[int, Field(ge=0, le=10**9)]


class _Strict(PlatformPayload):
    model_config = ConfigDict(extra="forbid", frozen=False)


class PostedQuestion(_Strict):
    title: str = Field(min_length=1, description="The question.")
    detail: str | None = None
    choices: list[_Label] = Field(default=[], max_length=20, description="Leave empty for an open question.")
    multi_select: bool = False
    free_text: bool = Field(default=False, description="Also accept an answer in the person's own words.")

    def as_ask(self, position: str | None = None) -> Ask:
        options = tuple(map(Option, self.choices))
        return Ask(
            self.title,
            self.detail,
            options,
            self.multi_select,
            self.free_text or not options,
            position=position,
        )


class PostedUsage(PlatformPayload):
    """OpenAI's names for the counts are read too. Other keys, such as `total_tokens`, are ignored."""

    input_tokens: _Count = Field(default=0, validation_alias=AliasChoices("input_tokens", "prompt_tokens"))
    output_tokens: _Count = Field(
        default=0, validation_alias=AliasChoices("output_tokens", "completion_tokens")
    )
    cost: Annotated[float, Field(ge=0, le=10**9)] | None = None


class PostedCitation(_Strict):
    document: _Label
    title: str = ""
    url: str = ""


def _from_base64(text: Any) -> bytes:
    """Decode strictly. A lenient decoder would turn a `data:` address into a damaged file."""
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except (ValueError, AttributeError):
        raise ValueError("it must be base64") from None


class PostedFile(_Strict):
    name: _Label
    media_type: str = ""
    data: Annotated[bytes, BeforeValidator(_from_base64, json_schema_input_type=str)]


class Posted(_Strict):
    type: Literal["result", "progress", "question", "withdraw", "failed"] = "result"
    text: str = ""
    citations: list[PostedCitation] = Field(default=[], description="The sources that a result rests on.")
    no_answer: bool = Field(default=False, description="The result does not answer the question.")
    files: list[PostedFile] = Field(default=[], description="Posted after a result's text.")
    question: PostedQuestion | None = None
    usage: PostedUsage | None = None

    @model_validator(mode="after")
    def _question_goes_with_its_type(self) -> "Posted":
        if self.question and "type" not in self.model_fields_set:
            self.type = "question"
        if (self.type == "question") != (self.question is not None):
            raise ValueError("question goes with the type question, and with no other")
        if self.files and self.type != "result":
            raise ValueError("files go with the type result, and with no other")
        return self

    @property
    def reply(self) -> Reply:
        citations = [Citation(**each.model_dump()) for each in self.citations]
        files = [File(each.name, each.data, each.media_type) for each in self.files]
        return Reply(self.text, citations=citations, no_answer=self.no_answer, files=files)

    @property
    def used(self) -> Usage:
        return Usage(**self.usage.model_dump()) if self.usage else Usage()

    @property
    def failure(self) -> str:
        return f"The runtime reported a failure. {redact(self.text)[:300]}".strip()


def result_url(turn: Turn) -> str:
    token = signing.Signer(salt=_SALT).sign(f"{turn.pk}-{turn.uid.hex}")
    return f"{public_url()}/api/v1/turns/{token}"


def post(turn: Turn, body: dict[str, Any]) -> None:
    """Apply what a runtime posted.

    A post may arrive before the runtime's own 202, and then takes the Turn from its worker.
    """
    try:
        posted = Posted.model_validate(body)
    except ValidationError as error:
        raise invalid(problems_by_path(error)) from None
    deployment = turn.session.deployment
    _require_fitting(turn, posted)  # Before any file is written.
    files = {"file_ids": reply_files.store(turn, posted.reply.files)} if posted.files else {}
    with team_lock(deployment.agent):
        turn.refresh_from_db()
        _require_fitting(turn, posted)
        record_usage(deployment.agent, posted.used)
        turn.write(**added_to_turn(turn, posted.used), **files)
        if verdict := guard.may_run(deployment, turn.session, guard.messages_of(turn)):
            _apply(turn, posted)
            return
        finish.refuse(deployment, turn, verdict)
    raise APIError("TURN_FINISHED", f"The Turn may not go on, and has ended. {verdict.sentence}", 409)


def _require_fitting(turn: Turn, posted: Posted) -> None:
    asking = turn.state == Turn.State.ASKING
    if turn.due_at is None:
        raise APIError("TURN_FINISHED", f"The Turn has already ended: it is {turn.state}.", 409)
    if asking and posted.type in ("progress", "question"):
        raise APIError("QUESTION_OPEN", "The Turn waits for an answer. Withdraw that question first.", 409)
    # An answer that got in first must still reach the runtime.
    if not asking and posted.type == "withdraw":
        raise APIError("NO_OPEN_QUESTION", "No question is open. It may just have been answered.", 409)


def _apply(turn: Turn, posted: Posted) -> None:
    deployment = turn.session.deployment
    if turn.state == Turn.State.ASKING:
        questions.withdraw(deployment, turn)
    if posted.question:
        key = f"posted:{Question.objects.filter(turn=turn).count()}"
        finish.ask(deployment, turn, key, posted.question.as_ask(), said=posted.text)
    elif posted.type == "progress":
        output.show_progress(deployment, turn, posted.text)
    elif posted.type == "withdraw":
        finish.defer(deployment, turn)
    elif posted.type == "failed":
        finish.fail(deployment, turn, posted.failure, retry=False)
    else:
        finish.settle(deployment, turn, posted.reply)


def turn_of(token: str) -> Turn:
    try:
        pk, uid = signing.Signer(salt=_SALT).unsign(token).split("-")
        return Turn.objects.select_related("session__deployment__agent").get(pk=pk, uid=uid)
    except (signing.BadSignature, Turn.DoesNotExist):
        raise APIError("NOT_FOUND", "This address belongs to no Turn.", 404) from None
