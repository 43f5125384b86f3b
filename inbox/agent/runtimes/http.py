"""The `http` runtime: each Turn is posted to an agent that runs elsewhere. See docs/runtimes.md."""

import base64
import dataclasses
from typing import Any

import httpx2
from django.conf import settings
from pydantic import ValidationError

from astrabox.common import http, webhooks
from astrabox.common.payloads import parse_json_object, problems_by_path, summarise
from astrabox.common.utils.errors import APIError
from astrabox.seams.agent_runtime import (
    Reply,
    RuntimeFailure,
    TurnFile,
    TurnHost,
    TurnMessage,
    TurnRequest,
)
from astrabox.seams.channel import DeliveryError
from inbox.agent.runtimes.remote import RemoteRuntime, not_taken
from inbox.turns.deferred import Posted


class HttpRuntime(RemoteRuntime):
    name = "http"

    async def run(self, *, turn: TurnRequest, host: TurnHost) -> Reply:
        response = await _post(turn)
        if response.status_code == 202:
            await host.defer()
        posted = _read(response)
        used = posted.used
        host.count_tokens(input_tokens=used.input_tokens, output_tokens=used.output_tokens, cost=used.cost)
        if posted.question:
            host.progress(posted.text)
            await host.ask(key=f"response:{len(turn.answers)}", question=posted.question.as_ask())
        if posted.type == "failed":
            raise RuntimeFailure(posted.failure, retry=False)
        if posted.type != "result":
            raise RuntimeFailure(f"The type {posted.type} goes to result_url, after a 202.", retry=False)
        return posted.reply


async def _post(turn: TurnRequest) -> httpx2.Response:
    # A retry repeats the ID. Each answered question makes a new request, which needs its own.
    request_id = f"{turn.turn_id}-{len(turn.answers)}" if turn.answers else turn.turn_id
    try:
        response = await webhooks.post_signed(
            turn.config["url"],
            _payload(turn),
            secret=turn.secret,
            request_id=request_id,
            headers=turn.headers,
            timeout=settings.MODEL_TIMEOUT_SECONDS,
        )
        http.raise_for_status(response)
    except DeliveryError as error:
        raise not_taken(error) from None
    return response


def _read(response: httpx2.Response) -> Posted:
    try:
        return Posted.model_validate(parse_json_object(response.content or "{}"))
    except APIError as error:
        problem = error.message
    except ValidationError as error:
        problem = summarise(problems_by_path(error))
    raise RuntimeFailure(f"The agent's answer cannot be used. {problem}", retry=False)


def _payload(turn: TurnRequest) -> dict[str, Any]:
    return {
        "type": "turn",
        "turn_id": turn.turn_id,
        "session_id": turn.session_id,
        "history_key": turn.history_key,
        "deployment_id": turn.deployment_id,
        "agent": {"id": turn.agent_id, "name": turn.agent_name},
        "conversation": turn.conversation,
        "direct": turn.direct,
        "time": turn.current.at and turn.current.at.isoformat(),
        "timezone": turn.current.at and str(turn.current.at.tzinfo),
        "instructions": turn.instructions,
        "steer": turn.steer or None,
        "may_stay_silent": turn.may_stay_silent,
        "account": turn.account and dataclasses.asdict(turn.account),
        "messages": list(map(_message, turn.current.messages)),
        "context": list(map(_message, turn.current.context)),
        "history": [
            {"messages": [_message(message, files=False) for message in past.messages], "reply": past.reply}
            for past in turn.history
        ],
        "answers": [{"question": title, **dataclasses.asdict(answer)} for title, answer in turn.answers],
        "memories": list(map(dataclasses.asdict, turn.memories)),
        "passages": list(map(dataclasses.asdict, turn.passages)),
        "answerable": any(search.answerable for search in turn.searches),
        "needs_source": turn.needs_source,
        "result_url": turn.result_url,
    }


def _message(message: TurnMessage, *, files: bool = True) -> dict[str, Any]:
    return {
        **vars(message),
        "sent_at": message.sent_at.isoformat(),
        "files": list(map(_file, message.files)) if files else [],
        "quotes": [
            {**vars(quote), "files": list(map(_file, quote.files)) if files else []}
            for quote in message.quotes
        ],
    }


def _file(file: TurnFile) -> dict[str, Any]:
    return {**vars(file), "image": file.image and base64.b64encode(file.image).decode()}
