"""Every recorded answer of a real vendor gives its visible text, its tool call or a clear error."""

import pytest

from inbox.agent import llm
from tests.fakes.vendors import RECORDINGS
from tests.inbox.agent.llm.support import QUESTION, ask, with_results

TEXTS = [
    ("anthropic-thinking", "anthropic", "Here are the basic steps", "crossing streets.", 43, 282),
    ("deepseek-thinking", "deepseek", "Hello there!", "today?", 6, 212),
    ("mistral-thinking", "mistral", "To cross the street", "crossing.", 10, 232),
    ("mistral-thinking", "openai", "To cross the street", "crossing.", 10, 232),
    ("openrouter-reasoning", "openrouter", "2 + 2 = 4", "4", 43, 36),
]
CALLS = [
    ("openai-tool-call", "openai", {"country": "UK"}, "The capital of the UK is London."),
    (
        "openai_responses-tool-call",
        "openai_responses",
        {"country": "France"},
        "The capital of France is Paris.",
    ),
]
ERRORS = [
    ("anthropic-400", "anthropic", "HTTP 400.*does not support effort level", False),
    ("openai_responses-400", "openai_responses", "HTTP 400.*Invalid 'temperature'", False),
    ("openrouter-429", "openrouter", "HTTP 429.*temporarily rate-limited upstream", True),
    ("openrouter-error-in-stream", "openrouter", "in the middle.*Token limit reached", False),
    ("groq-failed-tool-call", "openai", "in the middle.*Tool call validation failed", True),
]


@pytest.mark.parametrize(("recording", "provider", "start", "end", "read", "written"), TEXTS)
async def test_the_text_comes_without_the_reasoning(vendors, recording, provider, start, end, read, written):
    completion = await ask(vendors.model(provider, vendors.play(recording)))

    assert completion.raw_text.startswith(start)
    assert completion.raw_text.endswith(end)
    assert (completion.input_tokens, completion.output_tokens) == (read, written)


@pytest.mark.parametrize(("recording", "provider", "arguments", "answer"), CALLS)
async def test_a_call_and_the_answer_to_its_result(vendors, recording, provider, arguments, answer):
    model = vendors.model(provider, vendors.play(recording))

    first = await ask(model)
    second = await ask(model, QUESTION, *with_results(first))

    assert [(call.name, call.input) for call in first.calls.values()] == [("get_capital", arguments)]
    assert second.raw_text == answer


@pytest.mark.parametrize(("recording", "provider", "error", "retry"), ERRORS)
async def test_an_error_quotes_the_vendor_and_is_sent_once(vendors, recording, provider, error, retry):
    with pytest.raises(llm.ModelFailure, match=error) as failure:
        await ask(vendors.model(provider, vendors.play(recording)))

    assert (failure.value.retry, len(vendors.requests)) == (retry, 1)


async def test_encrypted_reasoning_is_counted_priced_and_sent_back(vendors):
    model = vendors.model("openai_responses", vendors.play("openai_responses-reasoning-usage"))

    first = await ask(model)
    await ask(model, QUESTION, *with_results(first))

    assert (first.raw_text, first.calls[0].name, first.output_tokens) == ("", "final_result", 469)
    assert first.cost == pytest.approx((53 * 1.25 + 469 * 10) / 1e6)
    reasoning, call, result = vendors.requests[-1]["input"][-3:]
    assert reasoning["encrypted_content"]
    assert (result["call_id"], vendors.requests[-1]["store"]) == (call["call_id"], False)


async def test_the_cost_that_openrouter_reports_is_used(vendors):
    completion = await ask(vendors.model("openrouter", vendors.play("openrouter-reasoning")))

    assert completion.cost == pytest.approx(0.000669)


def test_no_recording_is_left_out():
    if not RECORDINGS.exists():
        pytest.skip(f"The vendors' recordings are not in {RECORDINGS}.")
    played = {case[0] for case in (*TEXTS, *CALLS, *ERRORS)} | {"openai_responses-reasoning-usage"}

    assert {path.stem for path in RECORDINGS.glob("*.json")} == played
