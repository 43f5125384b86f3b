"""How a failed call is explained, what may follow it, and when a fallback takes over."""

import json
import socket

import pytest
from starlette.responses import RedirectResponse, StreamingResponse

from inbox.agent import llm
from tests.fakes.vendors import KEY, PROVIDERS, gemini_answer
from tests.inbox.agent.llm.support import QUESTION, anthropic_stream, ask, chunk, lookup_call, tokens

GEMINI_OVERFLOW = "The input token count (9000) exceeds the maximum number of tokens allowed (8000)."
LONG_QUESTION = llm.ChatMessage("user", "word " * 6000)


async def failure_of(asking):
    with pytest.raises(llm.ModelFailure) as raised:
        await asking
    return raised.value


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("status", [429, 503])
async def test_no_sdk_retries_by_itself_and_the_servers_wait_is_kept(vendors, provider, status):
    vendors.fail(status, {"retry-after": "7"}, message="Not now.", code=status)

    failure = await failure_of(ask(vendors.model(provider)))

    assert (failure.retry, failure.retry_after, len(vendors.requests)) == (True, 7, 1)
    assert str(failure) == f'The model answered HTTP {status}. The server said: "Not now."'


@pytest.mark.parametrize(
    ("provider", "status", "error"),
    [
        ("openai_responses", 429, {"message": "You exceeded your quota.", "code": "insufficient_quota"}),
        ("openrouter", 403, {"message": "Key limit exceeded (total limit).", "code": 403}),
        ("openai", 429, {"message": "Insufficient balance. Please recharge.", "code": "1113"}),
        ("openai", 400, {"message": "Budget has been exceeded!", "type": "budget_exceeded"}),
        ("openai", 403, {"message": "Your team has reached its monthly spending limit."}),
    ],
)
async def test_a_spent_quota_is_not_retried(vendors, provider, status, error):
    vendors.fail(status, **error)

    failure = await failure_of(ask(vendors.model(provider)))

    assert ("quota or credit is spent" in str(failure), failure.retry) == (True, False)


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_redirect_is_blamed_on_the_base_url(vendors, provider):
    vendors.answers.append(RedirectResponse("/elsewhere", 301))

    failure = await failure_of(ask(vendors.model(provider)))

    assert ("Check the base URL" in str(failure), failure.retry, len(vendors.requests)) == (True, False, 1)


async def test_openai_behind_a_gateway_is_pointed_to_the_responses_api(vendors):
    vendors.fail(400, message="'max_tokens' is not supported. Use 'max_completion_tokens' instead.")

    assert "openai_responses" in str(await failure_of(ask(vendors.model("openai"))))


async def test_a_quote_is_short_and_holds_neither_the_key_nor_the_chat(vendors):
    secret = llm.ChatMessage("user", "The vault code is 4711.")
    vendors.fail(400, message=f"Bad {KEY} in\n'{secret.text}' " + "x" * 5000)

    error = str(await failure_of(ask(vendors.model("openai"), secret)))

    assert "Bad [redacted] in '[prompt]' xxx" in error
    assert len(error) < 400


@pytest.mark.parametrize(
    ("provider", "status", "error"),
    [
        ("openai", 400, {"message": "the request exceeds the available context size"}),
        ("openai", 400, {"message": GEMINI_OVERFLOW}),
        ("openai", 413, {"message": "Too large."}),
        ("openai", 400, {"message": "This model's maximum prompt length is 8000."}),
        ("openai", 400, {"message": "Your request exceeded model token limit: 8000"}),
        ("openai", 400, {"message": "Range of input length should be [1, 8000]"}),
        ("openai", 400, {"message": "The prompt is longer than the maximum model length of 8000."}),
        ("anthropic", 400, {"message": "input length and `max_tokens` exceed context limit: 7000 + 4096"}),
        ("google", 400, {"message": GEMINI_OVERFLOW, "status": "INVALID_ARGUMENT", "code": 400}),
        ("anthropic", 400, {"message": "prompt is too long: 9000 tokens", "type": "invalid_request_error"}),
        ("openrouter", 200, {"message": "This endpoint's maximum context length is 8000.", "code": 400}),
    ],
)
async def test_an_overflow_is_recognised(vendors, provider, status, error):
    vendors.fail(status, **error)

    assert isinstance(await failure_of(ask(vendors.model(provider))), llm.PromptTooLong)


async def test_an_error_inside_a_whole_200_is_not_an_answer(vendors):
    vendors.fail(200, message="Upstream is down.", code=502)

    failure = await failure_of(llm.complete(vendors.model("openrouter"), llm.Prompt("", [QUESTION])))

    assert ("Upstream is down." in str(failure), failure.retry) == (True, True)


@pytest.mark.parametrize(
    ("provider", "error"),
    [
        ("azure", {"code": "content_filter", "message": "The response was filtered."}),
        ("openai", {"code": "content_filter", "message": "The response was filtered."}),
        ("deepseek", {"message": "Content Exists Risk"}),
        ("openai", {"code": "1301", "message": "System detected potentially unsafe or sensitive content."}),
        ("openai", {"code": "DataInspectionFailed", "message": "Refused."}),
    ],
)
async def test_a_filters_400_is_a_refusal(vendors, provider, error):
    vendors.fail(400, **error)

    assert isinstance(await failure_of(ask(vendors.model(provider))), llm.ContentRefused)


@pytest.mark.parametrize(
    ("provider", "events"),
    [
        ("openai", [chunk(content="Well"), chunk("content_filter", usage=tokens(5))]),
        ("openai", [chunk(content="Well"), chunk("sensitive", usage=tokens(5))]),
        ("anthropic", list(anthropic_stream(ending="refusal"))),
        ("google", [gemini_answer(ending="SAFETY")]),
    ],
)
async def test_a_filters_finish_reason_is_a_refusal_that_was_paid_for(vendors, provider, events):
    vendors.stream(*events)

    failure = await failure_of(ask(vendors.model(provider)))

    assert isinstance(failure, llm.ContentRefused)
    assert failure.completion.input_tokens in (5, 11)


@pytest.mark.parametrize(
    ("provider", "events", "error"),
    [
        ("openai", [chunk(content="Hi")], "broke off"),
        ("openai", [chunk(content="Hi"), {"error": {"message": "Lost it."}}], "in the middle.*Lost it."),
        ("openai", [["not", "an", "object"]], "does not follow the openai protocol"),
        ("openrouter", [chunk(content="Hi"), chunk("error")], "in the middle"),
        ("openai", [chunk(content="Hi"), chunk("error")], "in the middle"),
        ("openai", [chunk(content="Hi"), chunk("abort")], "in the middle"),
        ("deepseek", [chunk(content="Hi"), chunk("insufficient_system_resource")], "in the middle"),
        ("mistral", [chunk(content="Hi")], "broke off"),
        ("google", [gemini_answer({"text": "Hi"}, ending=None)], "broke off"),
        ("anthropic", list(anthropic_stream({"type": "text", "text": "Hi"}, ending=None)), "broke off"),
        ("anthropic", [{"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}], "Busy"),
    ],
)
async def test_half_an_answer_is_an_error_to_retry(vendors, provider, events, error):
    vendors.stream(*events)

    with pytest.raises(llm.ModelFailure, match=error) as raised:
        await ask(vendors.model(provider))

    assert raised.value.retry


@pytest.mark.parametrize(("reason", "read"), [(None, "stop"), ("length", "length"), ("max_tokens", "length")])
async def test_a_stream_that_says_it_is_done_needs_no_finish_reason(vendors, reason, read):
    body = f"data: {json.dumps(chunk(reason, content='Hi'))}\r\n\r\ndata: [DONE]\r\n\r\n"
    vendors.answers.append(StreamingResponse(iter(body), media_type="text/event-stream"))

    completion = await ask(vendors.model("openai"))

    assert (completion.raw_text, completion.finish_reason) == ("Hi", read)


async def test_totals_that_come_with_every_chunk_are_counted_once(vendors):
    vendors.stream(chunk(content="Hi", usage=tokens(90, 1)), chunk(usage=tokens(90, 2)), chunk("stop"))

    completion = await ask(vendors.model("openai"))

    assert (completion.input_tokens, completion.output_tokens) == (90, 2)


async def test_a_name_that_comes_with_every_piece_of_a_call_is_read_once(vendors):
    functions = [{"name": "lookup", "arguments": half} for half in ('{"order"', ": 7}")]
    pieces = [chunk(tool_calls=[lookup_call(7, index=0, function=function)]) for function in functions]
    vendors.stream(*pieces, chunk("tool_calls"))

    [call] = (await ask(vendors.model("openai"))).calls.values()

    assert (call.name, call.input) == ("lookup", {"order": 7})


async def test_a_key_that_cannot_be_sent_is_named(vendors):
    assert "API key" in str(await failure_of(ask(vendors.model("openai", api_key="sk-one\ntwo"))))


@pytest.mark.parametrize(("window", "read"), [(4096, 3100), (None, 4096), (None, 2000)])
async def test_a_prompt_that_ollama_cut_fails_with_the_way_to_raise_its_window(vendors, window, read):
    vendors.ollama_window = window
    vendors.stream(chunk("stop", content="A guess.", usage=tokens(read)))

    assert "OLLAMA_CONTEXT_LENGTH=32000" in str(await failure_of(ask(vendors.model("ollama"), LONG_QUESTION)))


@pytest.mark.parametrize("window", [32_768, None])
async def test_a_long_prompt_that_ollama_read_whole_is_answered(vendors, window):
    vendors.ollama_window = window
    vendors.stream(chunk("stop", content="Read.", usage=tokens(6050)))

    assert (await ask(vendors.model("ollama"), LONG_QUESTION)).raw_text == "Read."


@pytest.fixture
def with_fallback(vendors):
    spare = vendors.model("anthropic", label="Spare", input_price=1e6, output_price=0)
    return lambda **fields: vendors.model("openai", label="Main", fallback=spare, **fields)


@pytest.mark.parametrize(
    ("status", "code"), [(500, None), (429, None), (429, "insufficient_quota"), (402, None)]
)
async def test_a_fallback_takes_over_and_says_why(vendors, with_fallback, status, code):
    vendors.fail(status, message="Not now.", code=code)

    completion = await ask(with_fallback())

    assert (completion.raw_text, completion.model, completion.cost) == ("Hello.", "Spare", 11)
    assert completion.fallback_reason.startswith("Main was unavailable.")
    assert "Not now." in completion.fallback_reason


async def test_a_fallback_takes_over_from_a_server_that_is_down(with_fallback):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        completion = await ask(with_fallback(base_url=f"http://127.0.0.1:{not_listening.getsockname()[1]}"))

    assert "could not be reached (ConnectError)" in completion.fallback_reason


async def test_a_fallback_starts_the_text_over(vendors, with_fallback):
    vendors.stream(chunk(content="Half of"))

    assert (await ask(with_fallback())).raw_text == "Hello."


@pytest.mark.parametrize(("status", "code"), [(401, None), (400, None), (400, "content_filter"), (413, None)])
async def test_a_fallback_does_not_hide_a_refused_request(vendors, with_fallback, status, code):
    vendors.fail(status, message="No.", code=code)

    assert not (await failure_of(ask(with_fallback()))).retry
    assert len(vendors.requests) == 1


async def test_when_both_fail_the_error_names_both_and_waits_for_the_one_that_may_recover(
    vendors, with_fallback
):
    vendors.fail(429, {"retry-after": "9"}, message="Slow down.")
    vendors.fail(401, message="Wrong key.")

    failure = await failure_of(ask(with_fallback()))

    assert all(part in str(failure) for part in ("Slow down.", "Spare", "Wrong key."))
    assert (failure.retry, failure.retry_after) == (True, 9)
