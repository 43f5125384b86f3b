"""The chat, the Bot Inbox, the message page and the simulator, in Chromium on a real server."""

import threading

from playwright.sync_api import expect

from tests.console.watching import HOSTILE, assert_no_markup_from_text, hook, post_form
from tests.fakes.model import Say, call, verdict
from tests.fakes.server import wait_for


def write(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def count_of(page, state):
    return page.locator(f"[data-state={state}] b")


def test_a_reply_is_shown_while_it_is_written(page, server, server_model):
    rest = threading.Event()
    server_model.script.append(Say("**First** half, and then the second.", gate=rest))
    page.goto(f"/admin/chat/agents/{server.create('agents', name='nova')['id']}/")
    write(page, "hello")
    expect(page.locator("[data-streaming] strong")).to_have_text("First")
    expect(count_of(page, "processing")).to_have_text("1")
    expect(page.get_by_role("log")).not_to_contain_text("the second")
    rest.set()
    expect(page.locator(".line.reply")).to_contain_text("First half, and then the second.")
    expect(page.locator("[data-streaming]")).to_have_count(0)
    expect(page.get_by_role("textbox", name="Message")).to_be_empty()
    page.locator(".inbox-item").click()
    expect(page.locator(".line[aria-current]")).to_contain_text("hello")


def test_a_tool_runs_only_once_its_button_is_pressed(page, server, server_model):
    post_form(page.context, "/admin/deployments/role/add/", name="careful", tools="*", approve="search_notes")
    rules = {"access_mode": "open", "access": {"dm": {"role": "careful"}}}
    deployment = server.deploy("console", agent={"notes": "# Door\nThe code is 4711."}, **rules)
    server_model.script.extend([call("search_notes", query="door"), "Found it."])
    page.goto(f"/admin/chat/agents/{deployment['agent_id']}/")
    write(page, "what is the door code?")
    expect(page.locator(".question")).to_contain_text("Allow search_notes to run?")
    expect(page.locator(".tool")).to_have_count(0)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("log")).to_contain_text("Found it.")
    expect(page.locator(".question")).to_contain_text("Answer: Approve")
    page.locator(".tool summary").click()
    expect(page.get_by_text("The code is 4711.")).to_be_visible()


def test_the_inbox_follows_another_platform_and_repairs_in_place(page, server, server_model):
    deployment = server.deploy()
    with page.expect_websocket():
        page.goto(f"/admin/chat/agents/{deployment['agent_id']}/")
    hook(server, deployment, "lunch anyone?", room="kitchen")
    expect(count_of(page, "pending")).to_have_text("1")
    server_model.script.extend([call("assignment_inspect"), Say(status=400)])
    hook(server, deployment, "this one breaks")
    expect(count_of(page, "needs_repair")).to_have_text("1")

    page.locator("[data-state=needs_repair]").click()
    expect(page.locator(".inbox-item")).to_have_count(1)
    expect(page.locator(".repair")).to_contain_text("assignment_inspect (finished)")
    page.get_by_role("button", name="Retry").click()
    expect(count_of(page, "handled")).to_have_text("1")

    page.locator("[data-state=pending]").click()
    page.get_by_text("lunch anyone?").click()
    expect(page.locator(".line[aria-current]")).to_contain_text("lunch anyone?")


def test_a_message_that_is_refused_stays_in_the_box(page, server):
    page.goto(f"/admin/chat/agents/{server.deploy('console', enabled=False)['agent_id']}/")
    write(page, "do not lose me")
    expect(page.locator("[data-problem]")).to_contain_text("Nothing was sent")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("do not lose me")

    login = page.context.cookies()
    page.context.clear_cookies(name="sessionid")
    try:
        page.keyboard.press("Enter")
        expect(page.locator("[data-offline]")).to_contain_text("You are logged out")
        expect(page.get_by_role("textbox", name="Message")).to_have_value("do not lose me")
    finally:
        page.context.add_cookies(login)


def test_a_message_is_found_marked_and_answered_from_its_page(page, server, server_model):
    server_model.verdicts.append(verdict(False, "They are talking among themselves."))
    hook(server, server.deploy(attention_policy="proactive"), "is the zeppelin late?", room="ops")
    page.goto("/admin/messages/")
    page.get_by_role("searchbox", name="Search").fill("zeppelin")
    page.keyboard.press("Enter")
    page.wait_for_url("**q=zeppelin*")
    page.get_by_role("link", name="is the zeppelin late?").click()
    expect(page.locator("#chapters")).to_contain_text("They are talking among themselves.")
    page.get_by_role("button", name="Wrong").click()
    expect(page.get_by_text("Marked: it should be answered.")).to_be_visible()

    rest = threading.Event()
    server_model.script.append(Say("It lands at noon.", gate=rest))
    page.get_by_role("button", name="Answer it now").click()
    expect(page.locator("#chapters")).to_contain_text("Running")
    rest.set()
    expect(page.locator("#chapters")).to_contain_text("It lands at noon.")


def test_a_draft_is_backtested_compared_and_applied(page, server, server_model):
    deployment, judging = server.deploy(), threading.Event()
    hook(server, deployment, "the site is down", room="ops")
    hook(server, deployment, "nice weather", room="garden")
    server_model.respond = lambda request: Say(verdict("is down" in request.last), gate=judging)
    page.goto(f"/admin/simulator/?deployment={deployment['id']}")
    expect(page.get_by_label("Instruction for the judge")).to_be_hidden()
    page.get_by_label("Policy", exact=True).select_option("proactive")
    page.get_by_label("Instruction for the judge").fill("Speak up about outages.")
    page.get_by_role("button", name="Run backtest").click()
    expect(page.locator("[data-count]")).to_have_text("0 of 2")
    expect(page.get_by_role("progressbar")).to_be_visible()
    judging.set()
    expect(page.locator("tr.changed .record")).to_have_text("the site is down")
    expect(page.locator("tr.changed .ab-badge")).to_have_text(["No answer", "Answer"])

    page.get_by_role("button", name="Apply this draft").click()
    expect(page.get_by_text("Applied.")).to_be_visible()
    saved = server.api.get(f"deployments/{deployment['id']}").json()
    assert (saved["attention_policy"], saved["response_instruction"]) == (
        "proactive",
        "Speak up about outages.",
    )


def test_hostile_text_stays_text_on_every_page(page, server, server_model):
    def check(selector="#content"):
        expect(page.locator(selector).first).to_contain_text("<img src=x onerror=alert(1)>")
        assert_no_markup_from_text(page)

    deployment = server.deploy(agent={"name": HOSTILE}, name=HOSTILE, attention_policy="proactive")
    server_model.respond = lambda request: (
        verdict(True, HOSTILE) if request.is_judge else f"{HOSTILE} ![x](https://example.invalid/x.png)"
    )
    server_model.script.append(call("assignment_start", title=HOSTILE, brief=HOSTILE))
    message = hook(server, deployment, HOSTILE, room=HOSTILE, sender=HOSTILE)
    page.goto(f"/admin/messages/{message}/")
    for part in ("#story-head h2", ".said", ".steps", ".tool", ".prose-chat"):
        check(part)

    page.goto("/admin/chat/rooms/new/")
    page.get_by_label("Title").fill(HOSTILE)
    page.get_by_label(HOSTILE).check()
    page.get_by_role("button", name="Create room").click()
    check(".chat-main h2")
    page.locator("[name=files]").set_input_files(
        {"name": "<img src=x onerror=alert(1)>.txt", "mimeType": "text/plain", "buffer": b"x"}
    )
    page.locator("[data-mention]").click()
    page.keyboard.press("Enter")
    for part in (".line .ab-text", ".file", ".line.reply .prose-chat"):
        check(part)

    page.goto(f"/admin/simulator/?deployment={deployment['id']}")
    page.get_by_role("button", name="Decide").click()
    check("#explanation")
    page.get_by_role("button", name="Run backtest").click()
    check("[data-report]")

    lists = ("messages", "deliveries", "admissions", "sessions", "assignments")
    for path in (f"chat/agents/{deployment['agent_id']}", f"chat/messages/{message}", *lists):
        page.goto(f"/admin/{path}/")
        check()
    page.locator(".record").first.click()
    check(".ab-title")


def test_a_line_is_replied_to_with_its_button(page, server, server_model):
    server_model.script.extend(["Restart it.", "Quite sure."])
    page.goto(f"/admin/chat/agents/{server.create('agents', name='nova')['id']}/")
    write(page, "it hangs")

    page.locator(".line.reply").get_by_role("button", name="Reply").click()
    expect(page.get_by_role("button", name="Replying to nova")).to_be_visible()
    write(page, "sure?")

    expect(page.get_by_role("log")).to_contain_text("Quite sure.")
    expect(page.locator(".line .quoted")).to_have_text("Restart it.")
    expect(page.get_by_role("button", name="Replying to")).to_be_hidden()
    assert "> Restart it.\nsure?" in server_model.requests[1].last


def test_a_draft_is_tried_on_the_rule_that_overrides_it(page, server):
    deployment = server.deploy(access_mode="open", access={"chats": {"ops": {"engage": "mentions"}}})
    hook(server, deployment, "the site is down", room="ops")
    page.goto(f"/admin/simulator/?deployment={deployment['id']}")
    page.get_by_label("Policy", exact=True).select_option("all")
    page.get_by_role("button", name="Run backtest").click()
    page.get_by_role("button", name="Try it on that rule").click()
    expect(page.locator("tr.changed .record")).to_have_text("the site is down")


def test_an_assignments_page_updates_by_itself(page, server, server_model):
    finishing, deployment = threading.Event(), server.deploy()
    starts = [call("assignment_start", title="Count the boxes", brief="Count them all.")]

    def respond(request):
        if starts:
            return starts.pop()
        return (
            Say("There are twelve.", gate=finishing) if "Count them all." in request.last else Say("Noted.")
        )

    server_model.respond = respond
    hook(server, deployment, "count the boxes")
    wait_for(lambda: "Count the boxes" in page.request.get("/admin/assignments/").text(), "the Assignment")
    page.goto(f"/admin/assignments/?agent={deployment['agent_id']}")
    page.get_by_role("link", name="Count the boxes").click()
    expect(page.get_by_text("It has not reported yet.")).to_be_visible()
    finishing.set()
    expect(page.locator("[id^=report-]")).to_contain_text("There are twelve.")
