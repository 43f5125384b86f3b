"""The console's side of a help channel: the preset, drafts, handovers and the overview's figures."""

import html

import pytest
from django.urls import reverse
from django.utils import timezone

from channels_app.models import Delivery
from inbox.models import Handover, Turn
from tests.console.forms import Console
from tests.console.watching import HOSTILE, member_of, shown
from tests.judges.support import Judge

pytestmark = pytest.mark.store


@pytest.fixture
def bot(make_bot, install):
    install(Judge(lambda context: "deploy" in context.message.content))
    return make_bot(
        attention_policy="proactive", wait_for_people_seconds=180, review_unprompted=True, helpers=["hal"]
    )


@pytest.fixture
def draft(bot, model, worker):
    model.script.append(f"Draft {HOSTILE}")
    bot.send(f"How do I deploy? {HOSTILE}", room="ops")
    worker.later(200)
    return Delivery.objects.drafts().get()


@pytest.fixture
def inboxes(bot):
    return "/admin/admissions/", f"/admin/chat/agents/{bot.agent_id}/inbox/"


def test_the_preset_sets_its_five_fields_without_a_script(make_bot, admin):
    bot = make_bot()
    page = f"/admin/deployments/deployment/{bot.id}/change/"
    Console(admin).save(page, help_channel="on", response_instruction="Only billing.")

    saved = bot.deployment
    assert (saved.attention_policy, saved.wait_for_people_seconds) == ("proactive", 180)
    assert (saved.screen_chatter, saved.require_sources, saved.review_unprompted) == (True, True, True)
    assert saved.response_instruction == "Only billing."


def test_a_draft_is_shown_with_its_question_and_sources_as_text(draft, inboxes):
    sources = [{"document": "a", "title": "Deploying", "url": "https://docs.example/a"}]
    Turn.objects.update(citations=[*sources, {"document": "b.md", "title": "", "url": "javascript:alert(1)"}])
    viewer = member_of("Viewers")

    for url in inboxes:
        page = shown(viewer, url)
        assert f"Draft {html.escape(HOSTILE)}</textarea>" in page
        assert all(each in page for each in ("How do I deploy?", 'href="https://docs.example/a"', "b.md"))
        assert not any(each in page for each in ("<img src=x", "javascript:", "Approve and send"))


def test_only_an_operator_approves_a_draft(bot, draft, worker):
    url = f"/admin/deliveries/{draft.pk}/approve/"
    assert member_of("Viewers").post(url, {"text": "No."}).status_code == 403
    member_of("Operators").post(url, {"text": "One.\r\nTwo."})
    worker.drain()

    assert bot.replies == ["One.\nTwo."]


@pytest.mark.parametrize("added", ["", " Really."])
def test_the_audit_log_says_edited_only_of_an_edited_draft(draft, added):
    member_of("Operators").post(f"/admin/deliveries/{draft.pk}/approve/", {"text": draft.text + added})

    log = shown(member_of("Administrators"), "/admin/deployments/auditentry/", action="approved")

    assert ("edited" in log) == bool(added)


def test_an_open_handover_is_shown_with_its_age_until_it_is_resumed(bot, inboxes, worker):
    bot.send("/human my invoice", room="ops")
    worker.later(2 * 3600)
    operator, url = member_of("Operators"), f"/admin/handovers/{Handover.objects.get().pk}/resume/"
    assert all("2\xa0hours" in shown(operator, each) for each in inboxes)
    assert member_of("Viewers").post(url).status_code == 403

    assert "answers there again" in operator.post(url, follow=True).text

    assert Handover.objects.get().ends_at <= timezone.now()
    assert bot.send("hello", room="ops", mention=True).outcome == "answered"
    assert "already ended" in operator.post(url, follow=True).text


def test_the_overview_counts_each_question_for_whoever_answered_first(bot, draft, api, admin, worker):
    api.post(f"/api/v1/deliveries/{draft.pk}/approve")
    worker.drain()
    bot.send("Why is it slow?", room="ops", sender="cy", message_id="helped")
    bot.send("Where is the key?", room="ops", sender="di")
    bot.send("Can I deploy now?", room="ops", sender="ed")
    worker.later(60)
    bot.send("The cache is cold.", room="ops", sender="bob", reply_to="helped")
    worker.later(200)

    page = Console(admin).get("/admin/").context

    *counts, first_answer = page["question_tiles"]
    assert 60 <= float(first_answer.value.removesuffix(" s")) < 90  # The clock runs on during the test.
    assert [(tile.label, tile.value) for tile in counts] == [
        ("Questions", "4"),
        ("People answered", "1"),
        ("The Agent answered", "1"),
        ("Nobody answered", "1"),
    ]
    assert [concern.title for concern in page["concerns"]] == ["Drafts to review"]


def test_the_messages_page_says_that_a_draft_waits(draft):
    page = shown(member_of("Viewers"), f"/admin/messages/{draft.turn.message_id}/")

    assert "wrote a draft for review" in page
    assert "without a reply" not in page


def test_the_inbox_says_what_a_question_waits_for_until_its_reply_arrives(draft, inboxes, worker, receiver):
    operator = member_of("Operators")

    def everywhere(badge):
        return all(f">{badge}</span>" in shown(operator, url) for url in inboxes)

    assert everywhere("Awaiting review")
    receiver.fail(400)
    operator.post(reverse("admin:console_approve", args=[draft.pk]))
    worker.drain()
    assert everywhere("Not delivered")
    operator.post(reverse("admin:console_resend", args=[draft.pk]))
    worker.drain()
    assert everywhere("Handled")


def test_a_draft_from_before_the_callback_is_never_said_to_be_sent(bot, worker, api):
    operator, config = member_of("Operators"), bot.deployment.channel_config
    bot.edit(channel_config={})
    question = bot.send("How do I deploy?", room="ops")
    worker.later(200)
    bot.edit(channel_config=config)
    draft = Delivery.objects.get()
    assert "Approve and send" not in shown(operator, "/admin/admissions/")

    told = operator.post(reverse("admin:console_approve", args=[draft.pk]), follow=True).text

    assert "only in the API" in told
    for url in (
        reverse("admin:channels_app_delivery_changelist"),
        reverse("admin:inbox_message_change", args=[question.pk]),
        reverse("admin:console_chat_message", args=[question.pk]),
    ):
        page = shown(operator, url)
        assert ">Only in the API</span>" in page
        assert not any(claim in page for claim in (">Delivered</span>", "Send a second time"))
    assert api.post(f"/api/v1/deliveries/{draft.pk}/resend", {"force": True}).status_code == 409


def test_a_draft_whose_adapter_needs_no_route_is_said_to_be_sent(bot, worker):
    bot.send("How do I deploy?", room="ops").write(reply_context={})
    worker.later(200)

    assert "Approve and send" in shown(member_of("Operators"), "/admin/admissions/")
