"""Setting up in Chromium, against real servers."""

import pytest
from playwright.sync_api import expect

from tests.console.forms import HOSTILE
from tests.e2e.harness import ADMIN_PASSWORD, Install
from tests.fakes.model import Say
from tests.fakes.telegram import FakeTelegram

pytestmark = pytest.mark.e2e


@pytest.fixture(scope="module")
def empty_install(tmp_path_factory):
    """Has no model, and so no judge, until the last test here connects one."""
    with Install(tmp_path_factory.mktemp("first-run")) as install:
        install.start()
        yield install


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.locator("#content").get_by_role("link", name=name, exact=True).click()


def settings_page(deployment):
    return f"/admin/deployments/deployment/{deployment['id']}/change/"


def stored(install, deployment):
    saved = install.api.get(f"deployments/{deployment['id']}").json()
    return saved["attention_policy"], saved["response_instruction"]


def test_choosing_files_leaves_the_other_fields_alone(page):
    page.goto("/admin/deployments/knowledgebase/add/")

    page.get_by_label("Files").set_input_files({"name": "a.md", "mimeType": "text/plain", "buffer": b"Hi"})

    expect(page.get_by_label("Base URL")).to_have_value("")


@pytest.mark.parametrize("options", [{}, {"java_script_enabled": False}], ids=["scripts", "no scripts"])
def test_a_policy_is_saved_with_an_instruction_only_where_it_takes_one(open_page, server, options):
    deployment, page = server.deploy(), open_page(server, **options)
    page.goto(settings_page(deployment))
    instruction = page.get_by_label("When should it answer?")
    expect(instruction).to_be_hidden()
    page.get_by_label("Let the judge decide on every message").check()
    instruction.fill(f"Billing\n{HOSTILE}")
    press(page, "Save")
    expect(page.get_by_text("Saved “")).to_be_visible()
    expect(instruction).to_have_value(f"Billing\n{HOSTILE}")
    assert stored(server, deployment) == ("proactive", f"Billing\n{HOSTILE}")

    page.get_by_label("Answer every message").check()
    expect(instruction).to_be_hidden()
    with page.expect_navigation():
        press(page, "Save")
    assert stored(server, deployment) == ("all", "")


def test_a_long_instruction_is_counted_refused_and_not_lost(page, server):
    deployment = server.deploy(attention_policy="participated")
    page.goto(settings_page(deployment))
    page.get_by_label("When should it answer?").fill("🙂" * 4001)
    expect(page.locator(".ab-counter.over")).to_have_text("4001 / 4000")
    press(page, "Save")
    expect(page.locator(".errorlist")).to_contain_text("at most 4000 characters")
    expect(page.get_by_label("When should it answer?")).to_have_value("🙂" * 4001)
    assert stored(server, deployment) == ("participated", "")


def test_a_strangers_name_and_a_rooms_title_stay_text(page, server):
    deployment = server.deploy(agent={"name": HOSTILE}, name=HOSTILE, access_mode="rules")
    server.trigger(deployment, message_id="1", text="hi", sender=HOSTILE, sender_name=HOSTILE)
    server.trigger(deployment, message_id="2", text="hi", sender="ann", room=HOSTILE, room_title=HOSTILE)
    page.goto(settings_page(deployment))
    follow(page, "Who may talk")
    expect(page.locator("#waiting .ab-strong")).to_have_text([HOSTILE, HOSTILE])
    page.get_by_role("button", name="Allow").first.click()
    page.locator("#rules").get_by_role("link", name=HOSTILE).click()
    expect(page.get_by_label("Who may talk here")).to_have_value("everyone")
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_a_judged_policy_is_refused_until_there_is_a_judge(open_page, empty_install):
    (starter,), page = empty_install.results("deployments", name="starter"), open_page(empty_install)
    page.goto(settings_page(starter))
    page.get_by_label("Let the judge decide on every message").check()
    page.get_by_label("When should it answer?").fill("Billing only.")
    press(page, "Save")
    expect(page.locator(".errorlist")).to_contain_text("needs a judge. Connect a model")
    expect(page.get_by_label("When should it answer?")).to_have_value("Billing only.")
    assert stored(empty_install, starter) == ("mentions", "")


def test_the_first_run_leads_to_a_first_reply(open_page, empty_install, server_model):
    page = open_page(empty_install)
    page.context.clear_cookies()
    page.goto("/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(ADMIN_PASSWORD)
    page.keyboard.press("Enter")
    follow(page, "Start setting up")
    connect_model(page, server_model)
    follow(page, "Make an Agent")
    page.get_by_label("Name").fill("Nova")
    page.get_by_label("Instructions").fill("You answer questions about invoices.")
    press(page, "Save")
    with FakeTelegram() as telegram:
        bot = telegram.add_bot()
        chat = bot.add_chat("private")
        connect_telegram(page, bot)
        let_in(page, bot, chat)
        server_model.script.append("It is due on Friday.")
        bot.say(chat, "When is my invoice due?")
        bot.wait_for_sent(chat)
        assert chat.texts == ["It is due on Friday."]
        assert "You answer questions about invoices." in server_model.requests[-1].system
        assert server_model.requests[-1].headers["authorization"] == "Bearer sk-first-run-key"
        page.get_by_role("link", name="Get started").click()
        expect(page.get_by_role("heading", name="You are set up")).to_be_visible()


def connect_model(page, model):
    follow(page, "Connect a model")
    page.get_by_label("Name").fill("Local")
    page.get_by_label("Model ID").fill("fake")
    page.get_by_label("Base URL").fill(model.base_url)
    page.get_by_label("API key").fill("sk-first-run-key")
    model.script.extend([Say(status=404), HOSTILE])
    press(page, "Test the model")
    expect(page.locator("#trial")).to_contain_text("Check the base URL")
    press(page, "Test the model")
    expect(page.locator("#trial.good")).to_contain_text(HOSTILE)
    press(page, "Save")


def connect_telegram(page, bot):
    follow(page, "Connect a platform")
    follow(page, "Telegram")
    page.get_by_label("Bot token").fill(bot.token)
    page.get_by_text("More platform settings").click()
    page.get_by_label("Bot API address").fill(bot.config["api_base_url"])
    press(page, "Save")
    expect(page.get_by_text("Nobody is waiting")).to_be_visible()


def let_in(page, bot, chat):
    bot.say(chat, "Hello?")
    bot.wait_until_confirmed()
    follow(page, "look again")
    expect(page.locator("#waiting")).to_contain_text("Alice")
    press(page, "Make owner")
    expect(page.get_by_label("Owners")).to_have_value("tg:user:1001")
