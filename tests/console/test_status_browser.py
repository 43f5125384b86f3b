"""Statuses, warnings, confirmations and trials say what is so, in Chromium on a real server."""

from playwright.sync_api import expect

from tests.console.watching import hook
from tests.fakes.receiver import Receiver
from tests.fakes.server import wait_for


def ended(server, deployment, count=1):
    def have_ended():
        return [each["outcome"] != "pending" for each in server.messages(deployment)] == [True] * count

    wait_for(have_ended, "the messages to end")


def test_a_deployment_that_serves_nobody_says_so_until_its_link_has_been_followed(page, server):
    url = f"/admin/deployments/deployment/{server.deploy(access_mode='rules')['id']}/change/"
    page.goto(url)
    expect(page.get_by_text("Cannot answer")).to_be_visible()

    page.locator(".ab-note", has_text="let nobody talk").get_by_role("link").click()
    page.get_by_label("Owners").fill("ann")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved who may talk.")).to_be_visible()

    page.goto(url)
    expect(page.get_by_text("Ready", exact=True)).to_be_visible()


def test_a_refused_reply_is_not_delivered_and_its_warning_can_be_dismissed(page, server):
    with Receiver() as receiver:
        receiver.fail(403)
        deployment = server.deploy(channel_config={"callback_url": f"{receiver.url}/refused"})
        message = hook(server, deployment, "hello")
        page.goto(f"/admin/deliveries/?deployment={deployment['id']}&state__exact=failed")
        dismiss = page.get_by_role("button", name="Dismiss")
        wait_for(lambda: page.reload() and dismiss.count() == 1, "the reply to fail")
    failed = page.url

    for path in (f"messages/?deployment={deployment['id']}", f"chat/messages/{message}/"):
        page.goto(f"/admin/{path}")
        expect(page.locator(".ab-badge", has_text="Not delivered").first).to_be_visible()
    page.goto("/admin/")
    expect(page.get_by_text("Failed deliveries")).to_be_visible()

    page.goto(failed)
    dismiss.click()
    expect(dismiss).to_have_count(0)


def test_a_webhook_with_no_callback_shows_its_reply_and_the_inbox_keeps_its_filter(
    page, server, server_model
):
    server_model.script.append("Only the API has this.")
    deployment = server.deploy()
    hook(server, deployment, "Привет")
    hook(server, deployment, "lunch anyone?", room="kitchen")
    ended(server, deployment, 2)

    page.goto(f"/admin/chat/agents/{deployment['agent_id']}/")
    page.locator("[data-state=handled]").click()
    expect(page.locator(".inbox-item")).to_have_count(1)
    page.locator(".inbox-item").click()
    expect(page.get_by_role("log")).to_contain_text("Only the API has this.")
    expect(page.locator("[data-state=handled]")).to_have_attribute("aria-current", "true")

    page.goto(f"/admin/messages/?deployment={deployment['id']}")
    expect(page.locator(".records .ab-badge")).to_have_text(["Only listened", "Answered"])
    page.get_by_role("searchbox", name="Search").fill("ПРИВЕТ")
    page.keyboard.press("Enter")
    expect(page.locator(".record")).to_have_text(["Привет"])


def test_closing_a_room_and_deleting_a_model_ask_first(page, server):
    server.create("agents", name="Roomy")
    page.goto("/admin/chat/rooms/new/")
    page.get_by_label("Title").fill("Short-lived")
    page.get_by_label("Roomy").check()
    page.get_by_role("button", name="Create room").click()
    expect(page.locator(".chat-main h2")).to_have_text("Short-lived")
    page.goto(f"{page.url}edit/")
    page.get_by_role("link", name="Close").click()
    expect(page.get_by_text("cannot be reopened")).to_be_visible()
    page.get_by_role("link", name="Keep it").click()
    expect(page.locator("#content")).to_contain_text("Short-lived")

    model = server.create("models", name="Spare", model_name="m", base_url="http://127.0.0.1:9/v1")
    page.goto(f"/admin/deployments/modelendpoint/{model['id']}/change/")
    page.get_by_role("link", name="Delete").click()
    expect(page.get_by_role("link", name="Keep it")).to_be_visible()
    assert server.api.get(f"models/{model['id']}").status_code == 200
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Deleted")).to_be_visible()
    assert server.api.get(f"models/{model['id']}").status_code == 404


def test_a_typed_mention_is_one_in_a_trial(page, server):
    page.goto(f"/admin/simulator/?deployment={server.deploy('console')['id']}")
    page.get_by_label("Group").fill("ops")
    for text, told in (("can you help", "does not address"), ("@nova can you help", "mentions the Agent")):
        page.get_by_label("Message", exact=True).fill(text)
        page.get_by_role("button", name="Decide").click()
        expect(page.locator("#explanation")).to_contain_text(told)
