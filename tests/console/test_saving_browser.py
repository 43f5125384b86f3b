"""Stale saves, double clicks, errors out of view and the chat's controls, in Chromium on a real server."""

import threading

from playwright.sync_api import expect

from tests.console.watching import hook
from tests.fakes.model import Say, call
from tests.fakes.receiver import Receiver
from tests.fakes.server import wait_for

PHONE = {"width": 390, "height": 700}


def posts_of(page):
    """A list that gathers the address of each POST from now on."""
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    return sent


def slow_double_click(page, button, between):
    """Click twice in one place, with the page changing under the pointer in between."""
    button.hover()
    page.mouse.down()
    page.mouse.up()
    between()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def test_two_tabs_lose_nothing_and_each_refusal_is_in_view(page, open_page, server):
    deployment = server.deploy()
    url, other = f"/admin/deployments/agent/{deployment['agent_id']}/change/", open_page(server)
    page.goto(url)
    other.goto(url)
    other.get_by_label("Instructions").fill("Be brief.\nBe kind.")
    other.get_by_role("button", name="Save").click()
    expect(other.get_by_text("Saved “")).to_be_visible()

    page.get_by_label("Name").first.fill("Second tab")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("This was changed after you opened it")).to_be_in_viewport()
    expect(page.locator("#other-changes .ab-pre").last).to_have_text("Be brief. Be kind.")

    page.set_viewport_size(PHONE)
    page.locator("[name=daily_token_budget]").fill("-1")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".errorlist")).to_be_in_viewport()
    expect(page.locator("[name=daily_token_budget]")).to_be_focused()
    page.locator("[name=daily_token_budget]").fill("5")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved “Second tab”")).to_be_visible()
    assert server.api.get(f"agents/{deployment['agent_id']}").json()["instructions"] == "Be brief.\nBe kind."


def test_a_double_click_acts_once(page, server, server_model):
    sent = posts_of(page)
    page.goto("/admin/deployments/team/add/")
    page.get_by_label("Name").fill("Clicked twice")
    page.get_by_role("button", name="Save").evaluate(
        "button => (button.click(), setTimeout(() => button.click()))"
    )
    expect(page.get_by_text("Saved “Clicked twice”")).to_be_visible()
    assert len(sent) == 1

    deployment = server.deploy()
    server_model.respond = lambda request: Say(status=400)
    for sender in ("ann", "bob", "cat"):
        hook(server, deployment, "this breaks", sender=sender)
    page.goto(f"/admin/chat/agents/{deployment['agent_id']}/")
    dismiss = page.get_by_role("button", name="Dismiss")
    expect(dismiss).to_have_count(3)
    slow_double_click(page, dismiss.first, lambda: expect(dismiss).to_have_count(2))

    server_model.reset()
    box = page.get_by_role("textbox", name="Message")
    box.fill("once")
    page.get_by_role("button", name="Send").dblclick()
    expect(box).to_be_empty()
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".line.reply")).to_have_count(1)
    expect(page.locator("[data-problem]")).to_be_hidden()

    page.goto(f"/admin/admissions/?agent={deployment['agent_id']}")
    retry = page.get_by_role("button", name="Retry").first
    slow_double_click(page, retry, lambda: expect(page.get_by_text("It will run again.")).to_be_visible())
    assert [url.split("/")[-2] for url in sent[1:]] == ["dismiss", deployment["agent_id"], "retry"]


def test_a_double_click_on_resend_sends_once(page, server, server_model):
    with Receiver() as receiver:
        receiver.fail(400, times=2)
        deployment, sent = (
            server.deploy(channel_config={"callback_url": f"{receiver.url}/resent"}),
            posts_of(page),
        )
        for sender in ("ann", "bob"):
            hook(server, deployment, "hello", sender=sender)
        page.goto(f"/admin/deliveries/?deployment={deployment['id']}&state__exact=failed")
        resend = page.get_by_role("button", name="Resend")
        wait_for(lambda: page.reload() and resend.count() == 2, "both replies to fail")

        slow_double_click(page, resend.first, lambda: expect(resend).to_have_count(1))

        expect(page.get_by_text("It will be sent again.")).to_be_visible()
        assert len(sent) == 1


def test_a_file_is_removed_a_reply_is_stopped_and_ticks_go_with_words(page, server, server_model):
    rest = threading.Event()
    server_model.script.append(Say("First half, and then the second.", gate=rest))
    page.goto(f"/admin/chat/agents/{server.create('agents', name='nova')['id']}/")
    for name in ("wrong.txt", "right.txt"):
        page.locator("[name=files]").set_input_files({"name": name, "mimeType": "text/plain", "buffer": b"x"})
    page.get_by_role("button", name="Remove wrong.txt").click()
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".file")).to_contain_text(["right.txt"])
    expect(page.locator(".file")).to_have_count(1)
    expect(page.locator("[data-chosen-files]")).to_be_empty()

    expect(page.locator("[data-streaming]")).to_contain_text("First")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("log")).to_contain_text("Stopped.")
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)
    rest.set()

    asked = {"title": "Which?", "choices": ["2", "3", "5"], "multi_select": True, "free_text": True}
    server_model.script.extend([call("ask_user", questions=[asked]), "Noted."])
    page.get_by_role("textbox", name="Message").fill("ask me")
    page.keyboard.press("Enter")
    page.get_by_role("checkbox", name="3").check()
    page.get_by_label("Your answer").fill("and 8, if you can")
    page.get_by_role("button", name="Send these").click()
    expect(page.locator(".question")).to_contain_text("Answer: 3; and 8, if you can")
    expect(page.get_by_role("log")).to_contain_text("Noted.")
    expect(page.get_by_role("log")).not_to_contain_text("the second")
    assert '["3"]' in server_model.requests[-1].last
    assert "and 8, if you can" in server_model.requests[-1].last
