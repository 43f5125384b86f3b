"""What each vendor needs in a request, and the forms that its answers take."""

import base64
import io
import json
import random

import PIL.Image
import pytest
from starlette.responses import JSONResponse

from astrabox.seams.agent_runtime import ModelSettings, ToolSpec
from inbox.agent import llm
from inbox.agent.llm.schemas import clean_schema
from inbox.agent.llm.vendors import vendor_of
from tests.fakes.model import Say, openai_answer
from tests.fakes.vendors import PROVIDERS, gemini_answer, signature
from tests.inbox.agent.llm.support import (
    QUESTION,
    anthropic_stream,
    ask,
    chunk,
    lookup_call,
    tokens,
    with_results,
)

VERDICT = {
    "type": "object",
    "properties": {"respond": {"type": "boolean"}},
    "required": ["respond"],
    "additionalProperties": False,
}
AWKWARD = {
    "$schema": "http://json-schema.org/draft-04/schema#",
    "properties": {
        "id": {"type": "integer", "minimum": -(2**63), "maximum": 2**63 - 1, "required": True},
        "maximum": {"type": "integer", "minimum": 1, "exclusiveMinimum": True},
        "tags": {"type": "array"},
    },
    "anyOf": [{"properties": {"name": {"type": "string"}}}, {"$ref": "#/$defs/ByMail"}],
    "$defs": {"ByMail": {"type": "object", "properties": {"mail": {"type": "string"}}}},
}
CURRENT_MODELS = {"deepseek": "deepseek-v4-pro", "google": "gemini-3-pro-preview"}
THINKING = {"type": "thinking", "thinking": "Let me see.", "signature": "signed"}
REDACTED = {"type": "redacted_thinking", "data": "opaque"}
USE = {"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": {}}
GEMINI_SIGNATURE = {"google": {"thought_signature": "abc"}}


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_every_provider_takes_a_turn_and_a_judges_request(vendors, provider):
    model = vendors.model(provider)
    earlier = [llm.ChatMessage("user", "Hi."), llm.ChatMessage("assistant", "Hi!")]

    turn = await ask(model, *earlier, QUESTION, tools=[ToolSpec("find", "Find it.", AWKWARD)])
    judged = await llm.complete(model, llm.Prompt("Decide.", [QUESTION], schema=VERDICT))

    for completion in (turn, judged):
        assert (completion.raw_text, completion.input_tokens, completion.output_tokens) == ("Hello.", 11, 7)
    assert "respond" in json.dumps(vendors.requests[-1])


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_nothing_from_the_environment_is_sent_or_followed(vendors, provider, monkeypatch):
    for vendor in (
        "OPENAI",
        "AZURE_OPENAI",
        "ANTHROPIC",
        "GOOGLE",
        "DEEPSEEK",
        "OPENROUTER",
        "MISTRAL",
        "OLLAMA",
    ):
        for name in ("API_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
            monkeypatch.setenv(f"{vendor}_{name}", "somebody-elses")
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "X-Token: somebody-elses")
        monkeypatch.setenv(f"{vendor}_BASE_URL", f"{vendors.url}/elsewhere")
    vendors.key = ""

    assert (await ask(vendors.model(provider, api_key=""))).raw_text == "Hello."
    assert "somebody-elses" not in json.dumps(vendors.headers)
    assert PROVIDERS[provider][2] not in vendors.headers[0]


@pytest.mark.parametrize(
    ("url", "vendor"),
    [
        ("https://api.openai.com/v1", "openai_responses"),
        ("https://eu.api.openai.com/v1", "openai_responses"),
        ("https://api.deepseek.com/v1", "deepseek"),
        ("https://team.openai.azure.com/openai/v1", "azure"),
        ("http://localhost:11434/v1", "ollama"),
        ("https://api.openai.com.example/v1", "openai"),
        ("http://localhost:8080/v1", "openai"),
    ],
)
def test_openai_at_a_known_address_is_that_vendor(url, vendor):
    assert vendor_of(ModelSettings("openai", "m", url)) == vendor


@pytest.mark.parametrize("provider", ["openai_responses", "azure"])
@pytest.mark.parametrize("name", ["gpt-5.6", "gpt-6-sol"])
async def test_the_newest_models_get_their_tools_through_the_responses_api(vendors, provider, name):
    assert (await ask(vendors.model(provider, name))).raw_text == "Hello."
    assert vendors.requests[0]["tools"][0]["name"] == "lookup"


@pytest.mark.parametrize("path", ["/", "/openai/v1/", "/openai/deployments/x/chat/completions?api-version=1"])
async def test_any_address_from_azures_portal_works(vendors, path):
    assert (await ask(vendors.model("azure", base_url=f"{vendors.url}/azure{path}"))).raw_text == "Hello."


def test_a_schema_keeps_its_meaning_where_vendors_allow_it():
    assert clean_schema(AWKWARD)["properties"] == {
        "id": {"type": "integer"},
        "maximum": {"type": "integer", "minimum": 1},
        "tags": {"type": "array", "items": {}},
        "name": {"type": "string"},
        "mail": {"type": "string"},
    }


@pytest.mark.parametrize("provider", ["openai", "openai_responses"])
async def test_a_schema_that_is_only_a_reference_goes_out_as_an_object(vendors, provider):
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}, "required": ["next"]}
    tool = ToolSpec("walk", "Walk.", {"$ref": "#/$defs/Node", "$defs": {"Node": node}})

    await ask(vendors.model(provider), tools=(tool,))

    [sent] = vendors.requests[0]["tools"]
    schema = sent.get("function", sent)["parameters"]
    assert (list(schema["properties"]), schema["required"], "$ref" in schema) == (["next"], ["next"], False)


def test_every_kind_of_array_gets_one_schema_for_its_items():
    arrays = {"maybe": {"type": ["array", "null"]}, "pair": {"type": "array", "items": [{"type": "string"}]}}

    cleaned = clean_schema({"properties": arrays})["properties"]

    assert [each["items"] for each in cleaned.values()] == [{}, {"anyOf": [{"type": "string"}]}]


async def test_anthropic_is_asked_to_cache_the_instructions_and_the_conversation(vendors):
    await ask(vendors.model("anthropic"))

    assert "cache_control" in vendors.requests[0]["system"][-1]
    assert "cache_control" in vendors.requests[0]["messages"][-1]["content"][-1]


async def test_signed_thinking_goes_back_unchanged(vendors):
    vendors.stream(*anthropic_stream(THINKING, REDACTED, USE, ending="tool_use"))
    model = vendors.model("anthropic")

    await ask(model, QUESTION, *with_results(await ask(model)))

    assert vendors.requests[-1]["messages"][-2]["content"] == [THINKING, REDACTED, USE]


@pytest.mark.filterwarnings("ignore:.*rejected a replayed thinking block")
@pytest.mark.parametrize(("asked_again", "requests"), [(QUESTION, 1), (llm.ChatMessage("user", "Cut."), 2)])
async def test_thinking_that_was_signed_for_another_history_is_dropped(vendors, asked_again, requests):
    model = vendors.model("anthropic", "claude-opus-5-5")
    await ask(model)
    vendors.stream(*anthropic_stream(THINKING | {"signature": signature(vendors.requests[0])}, USE))
    first = await ask(model)
    vendors.requests.clear()

    assert (await ask(model, asked_again, *with_results(first))).raw_text == "Hello."
    assert len(vendors.requests) == requests


@pytest.mark.parametrize(
    ("provider", "field", "value"),
    [
        ("openai", "reasoning_content", "Let me see."),
        ("deepseek", "reasoning_content", "Let me see."),
        ("openrouter", "reasoning_details", [{"type": "reasoning.encrypted", "data": "opaque", "index": 0}]),
    ],
)
async def test_reasoning_goes_back_with_the_result(vendors, provider, field, value):
    vendors.stream(chunk(**{field: value}), chunk("tool_calls", tool_calls=[lookup_call(1, index=0)]))
    model = vendors.model(provider)

    first = await ask(model)
    await ask(model, QUESTION, *with_results(first))

    sent = vendors.requests[-1]["messages"][-2][field]
    assert (sent == value) if isinstance(value, str) else (sent[0].items() >= value[0].items())
    assert first.raw_text == ""


async def test_geminis_signature_goes_back_with_its_call(vendors):
    call = {"functionCall": {"name": "lookup", "args": {"order": 1}}, "thoughtSignature": "c2lnbmVk"}
    vendors.stream(gemini_answer({"text": "Hmm.", "thought": True}, call))
    model = vendors.model("google", "gemini-3-pro-preview")

    first = await ask(model)
    await ask(model, QUESTION, *with_results(first))

    assert (first.raw_text, first.calls[0].input) == ("", {"order": 1})
    assert vendors.requests[-1]["contents"][-2]["parts"][-1]["thoughtSignature"] == "c2lnbmVk"


@pytest.mark.parametrize("provider", sorted(set(PROVIDERS) - {"anthropic"}))
async def test_another_vendor_can_go_on_from_a_step_without_seeing_its_reasoning(vendors, provider):
    vendors.stream(*anthropic_stream(THINKING, USE, ending="tool_use"))
    first = await ask(vendors.model("anthropic"))
    model = vendors.model(provider, CURRENT_MODELS.get(provider, "some-model"))

    assert (await ask(model, QUESTION, *with_results(first))).raw_text == "Hello."
    assert "Let me see" not in json.dumps(vendors.requests[-1])


async def test_steps_that_the_first_release_saved_go_back_as_they_did(vendors):
    def step(call, *thoughts):
        result = llm.ChatMessage("tool", "Shipped.", call_id=call.id)
        return QUESTION, llm.ChatMessage("assistant", "", calls=(call,), thoughts=thoughts), result

    signed_call = llm.Call("call_0", "lookup", "{}", GEMINI_SIGNATURE)
    await ask(vendors.model("openai"), *step(signed_call, {"reasoning_content": "Let me see."}))
    await ask(vendors.model("anthropic"), *step(llm.Call("toolu_1", "lookup", ""), THINKING, REDACTED))

    to_openai, to_anthropic = (request["messages"][-2] for request in vendors.requests)
    assert to_openai["reasoning_content"] == "Let me see."
    assert to_openai["tool_calls"][0]["extra_content"] == GEMINI_SIGNATURE
    assert to_anthropic["content"] == [THINKING, REDACTED, USE]


@pytest.mark.parametrize("provider", ["openai", "ollama"])
@pytest.mark.parametrize("numbering", [{}, {"index": 0}], ids=["unnumbered", "all numbered 0"])
async def test_calls_that_are_not_numbered_properly_stay_apart(vendors, provider, numbering):
    vendors.stream(*(chunk(tool_calls=[lookup_call(order, **numbering)]) for order in (1, 2)), chunk("stop"))

    completion = await ask(vendors.model(provider))

    assert [call.input for call in completion.calls.values()] == [{"order": 1}, {"order": 2}]


@pytest.mark.parametrize("provider", ["openai", "deepseek", "openrouter", "mistral", "ollama"])
async def test_text_is_reported_piece_by_piece_and_as_written(vendors, provider):
    pieces = ["<think>", "Hmm.", "</think>", "Use ", "<think>", " here."]
    vendors.stream(*(chunk(content=piece) for piece in pieces), chunk("stop", content=""))
    seen = []

    await llm.complete(
        vendors.model(provider), llm.Prompt("", [QUESTION]), on_progress=lambda c: seen.append(c.pieces[-1])
    )

    assert seen == pieces


async def test_an_answer_cut_at_the_limit_is_returned_without_its_half_written_call(vendors):
    half = {"index": 1, "id": "call_2", "function": {"name": "lookup", "arguments": '{"or'}}
    vendors.stream(chunk("length", content="So", tool_calls=[lookup_call(1, index=0), half]))
    vendors.stream(*anthropic_stream(ending="model_context_window_exceeded"))

    cut, empty = await ask(vendors.model("openai")), await ask(vendors.model("anthropic"))

    assert (cut.finish_reason, cut.raw_text, [call.id for call in cut.calls.values()]) == (
        "length",
        "So",
        ["call_1"],
    )
    assert (empty.finish_reason, empty.raw_text) == ("length", "")


async def test_a_server_that_does_not_stream_is_understood(vendors):
    vendors.answers.append(JSONResponse(openai_answer(Say("All at once."))))

    assert (await ask(vendors.model("openai"))).raw_text == "All at once."


async def test_a_whole_answer_may_leave_out_the_fields_that_nothing_reads(vendors):
    vendors.answers.append(JSONResponse({"choices": [{"message": {"content": "Bare."}}]}))

    assert (await llm.complete(vendors.model("openai"), llm.Prompt("", [QUESTION]))).raw_text == "Bare."


async def test_usage_is_estimated_when_the_server_reports_none(vendors):
    vendors.stream(chunk("stop", content="Hello there."))

    completion = await ask(vendors.model("openai"))

    assert (completion.input_tokens > 20, completion.output_tokens) == (True, 5)


async def test_geminis_running_totals_and_thinking_are_counted_once(vendors):
    usage = tokens(100, 5) | {"total_tokens": 125}
    vendors.stream(chunk(content="Hi", usage=tokens(100, 2)), chunk("stop", content="!", usage=usage))

    completion = await ask(vendors.model("openai", "gemini-2.5-flash"))

    assert (completion.input_tokens, completion.output_tokens) == (100, 25)


def picture(size, kind, mode="RGB", noisy=False):
    image = PIL.Image.new(mode, size)
    if noisy:
        image.frombytes(random.Random(0).randbytes(size[0] * size[1] * 3))
    image.save(encoded := io.BytesIO(), kind)
    return llm.Image(f"image/{kind.lower()}", encoded.getvalue())


@pytest.mark.parametrize(
    ("shape", "size", "kind"),
    [
        (((9000, 900), "JPEG"), (1568, 157), "JPEG"),
        (((1200, 1200), "PNG", "RGB", True), (1200, 1200), "JPEG"),
        (((40, 30), "GIF"), (40, 30), "JPEG"),
        (((40, 30), "PNG"), (40, 30), "PNG"),
    ],
)
async def test_images_are_scaled_to_what_vendors_take(vendors, shape, size, kind):
    await ask(vendors.model("anthropic"), QUESTION._replace(images=(picture(*shape),)))

    source = vendors.requests[0]["messages"][0]["content"][-1]["source"]
    sent = PIL.Image.open(io.BytesIO(base64.b64decode(source["data"])))
    assert (sent.size, sent.format, source["media_type"]) == (size, kind, f"image/{kind.lower()}")


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (PIL.Image.new("L", (40, 30), 128), {"format": "MPO", "append_images": [PIL.Image.new("L", (4, 3))]}),
        (PIL.Image.new("I;16", (1600, 30), 128 * 256), {"format": "PNG"}),
    ],
)
async def test_a_phones_photo_and_a_16_bit_scan_arrive_as_they_look(vendors, image, options):
    image.save(encoded := io.BytesIO(), save_all="append_images" in options, **options)
    attached = llm.Image("image/jpeg", encoded.getvalue())

    await ask(vendors.model("anthropic"), QUESTION._replace(images=(attached,)))

    source = vendors.requests[0]["messages"][0]["content"][-1]["source"]
    sent = PIL.Image.open(io.BytesIO(base64.b64decode(source["data"])))
    assert (source["media_type"], sent.getpixel((0, 0))) == ("image/jpeg", (128, 128, 128))


async def test_an_image_too_large_to_decode_is_named_and_left_out(vendors):
    await ask(vendors.model("openai"), QUESTION._replace(images=(picture((8000, 8000), "PNG", "1"),)))

    assert "too many pixels" in vendors.requests[0]["messages"][-1]["content"]


async def test_anthropic_also_caches_up_to_a_marked_message(vendors):
    earlier = llm.ChatMessage("user", "hi", cache_up_to=True), llm.ChatMessage("assistant", "Hello.")

    await ask(vendors.model("anthropic"), *earlier, QUESTION)

    marked = ["cache_control" in each["content"][-1] for each in vendors.requests[0]["messages"]]
    assert marked == [True, False, True]
