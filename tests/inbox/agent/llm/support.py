import json

from astrabox.seams.agent_runtime import ToolSpec
from inbox.agent import llm

LOOKUP = ToolSpec("lookup", "Look it up.", {"type": "object", "properties": {"order": {"type": "integer"}}})
QUESTION = llm.ChatMessage("user", "Where is my order?")


async def ask(model, *messages, tools=(LOOKUP,)):
    """Ask as a Turn does: streamed, with tools."""
    prompt = llm.Prompt("Be brief.", messages or [QUESTION], tools)
    return await llm.complete(model, prompt, on_progress=lambda completion: None)


def with_results(completion):
    """The messages that follow the question once the calls have run, after being stored as JSON."""
    calls = tuple(completion.calls.values())
    thoughts = tuple(json.loads(json.dumps(list(completion.thoughts.values()))))
    step = llm.ChatMessage("assistant", completion.raw_text, calls=calls, thoughts=thoughts)
    return [step, *(llm.ChatMessage("tool", "Shipped.", call_id=call.id) for call in calls)]


def chunk(finish_reason=None, usage=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    heading = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m", "provider": "Some"}
    return {**heading, "choices": [choice], "usage": usage}


def tokens(read, written=1, **details):
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written, **details}


def lookup_call(order, **fields):
    function = {"name": "lookup", "arguments": json.dumps({"order": order})}
    return {"id": f"call_{order}", "type": "function", "function": function, **fields}


def anthropic_stream(*blocks, ending="end_turn", **usage):
    message = {"id": "1", "role": "assistant", "model": "m", "content": []}
    yield {
        "type": "message_start",
        "message": message | {"usage": {"input_tokens": 5, "output_tokens": 1, **usage}},
    }
    for index, block in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_stop", "index": index}
    if ending:
        yield {"type": "message_delta", "delta": {"stop_reason": ending}, "usage": {"output_tokens": 3}}
        yield {"type": "message_stop"}
