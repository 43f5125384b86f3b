"""Writing a Turn as an A2A message, and reading text and files from an agent's parts."""

import dataclasses
import json
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

from a2a.types import Message, Part, Role
from google.protobuf.json_format import MessageToDict

from astrabox.seams.agent_runtime import Exchange, TurnRequest
from astrabox.seams.file import File
from inbox.agent import prompt

_FILE_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"%PDF", b"PK\x03\x04")


def opening(turn: TurnRequest) -> Message:
    """The Turn's messages, with what the room said before them."""
    return _message(turn, dataclasses.replace(turn.current, at=None), turn.turn_id)


def answer(turn: TurnRequest, task_id: str, last_sent: int) -> Message:
    """The answer to the task's question. One that came with files is a message after `last_sent`."""
    message_id = f"{turn.turn_id}-{len(turn.answers)}"
    if later := tuple(each for each in turn.current.messages if each.id > last_sent):
        message = _message(turn, Exchange(later), message_id)
    else:
        message = _with_parts(turn, [Part(text=turn.answers[-1][1].text)], message_id)
    message.task_id = task_id
    return message


def _message(turn: TurnRequest, exchange: Exchange, message_id: str) -> Message:
    written = prompt.user_message(exchange, turn)
    images = [Part(raw=data, media_type=media_type) for media_type, data in written.images]
    # Few agents read the metadata, and an event alone does not say what to do with it.
    is_event = any(each.kind == "event" for each in exchange.messages)
    text = f"{turn.steer}\n\n{written.text}" if is_event and turn.steer else written.text
    return _with_parts(turn, [Part(text=text), *images], message_id)


def _with_parts(turn: TurnRequest, parts: Sequence[Part], message_id: str) -> Message:
    about = {
        "instructions": turn.instructions,
        "steer": turn.steer or None,
        "conversation": turn.conversation,
        "participants": list(dict.fromkeys(each.participant for each in turn.current.messages)),
        "account": turn.account and turn.account.username,
        "time": turn.current.at and turn.current.at.isoformat(),
        "may_stay_silent": turn.may_stay_silent,
    }
    return Message(
        message_id=message_id,
        context_id=str(uuid.uuid5(uuid.NAMESPACE_URL, turn.history_key)),
        role=Role.ROLE_USER,
        parts=parts,
        metadata={f"astrabox/{name}": value for name, value in about.items()},
    )


def text_of(parts: Iterable[Part]) -> str:
    """Join the parts as Markdown. Text parts run on, since a stream cuts them anywhere."""
    return "".join(map(_as_text, parts)).strip()


def _as_text(part: Part) -> str:
    match part.WhichOneof("content"):
        case "data":
            data = _with_integers(MessageToDict(part.data))
            return f"\n\n```json\n{json.dumps(data, indent=2, ensure_ascii=False)}\n```\n\n"
        case "url":  # It is not fetched: the agent chose the address.
            return f"\n\n{part.url}\n\n"
    return part.text


def _with_integers(value: Any) -> Any:
    """Turn whole numbers back into integers. Protobuf holds every number as a float."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_integers, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


def files_of(parts: Iterable[Part], name: str = "") -> list[File]:
    """The parts that hold bytes. Those without a name of their own get `name`.

    Neighbours with the same name of their own are the chunks of one file, unless one starts as a file does.
    """
    chunked: list[list[Part]] = []
    for part in (part for part in parts if part.HasField("raw")):
        is_named_alike = chunked and part.filename and part.filename == chunked[-1][0].filename
        if is_named_alike and not part.raw.startswith(_FILE_SIGNATURES):
            chunked[-1].append(part)
        else:
            chunked.append([part])
    return [
        File(chunks[0].filename or name, b"".join(chunk.raw for chunk in chunks), chunks[0].media_type)
        for chunks in chunked
    ]
