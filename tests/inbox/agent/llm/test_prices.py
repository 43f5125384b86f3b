import pytest

from tests.inbox.agent.llm.support import anthropic_stream, ask, chunk, tokens


@pytest.mark.parametrize(
    ("name", "prices", "per_million"),
    [
        ("unlisted", {}, None),
        ("unlisted", {"input_price": 2, "output_price": 5}, 1000 * 2 + 100 * 5),
        ("gpt-4o", {}, 200 * 2.5 + 800 * 1.25 + 100 * 10),
        ("gpt-4o", {"input_price": 2}, 200 * 2 + 800 * 1 + 100 * 10),
        ("gpt-4o", {"input_price": 0, "output_price": 0}, 0),
    ],
)
async def test_set_prices_come_before_the_list_and_cached_tokens_cost_less(
    vendors, name, prices, per_million
):
    usage = tokens(1000, 100, prompt_tokens_details={"cached_tokens": 800})
    vendors.stream(chunk("stop", content="Hi", usage=usage))

    completion = await ask(vendors.model("openai", name, **prices))

    assert completion.cost == pytest.approx(per_million and per_million / 1e6)


async def test_anthropics_cache_reads_and_writes_are_counted_and_priced_apart(vendors):
    vendors.stream(*anthropic_stream(cache_read_input_tokens=1000, cache_creation_input_tokens=100))

    completion = await ask(vendors.model("anthropic", "claude-sonnet-4-0"))

    assert completion.input_tokens == 1105
    assert completion.cost == pytest.approx((5 * 3 + 1000 * 0.3 + 100 * 3.75 + 3 * 15) / 1e6)
