import pytest

from deployments.models import ModelEndpoint
from inbox.models import Attachment
from tests.judges.support import VOICE, policy

QUOTE = "> 🎤 spoken words"
AMBIENT = {"engage": False, "transcribe": {"autoPost": True}}


def test_an_engaged_turn_hears_the_recording_and_echoes_it(bot, transcriber):
    bot.send(attachments=VOICE)
    (upload,) = transcriber.recordings
    assert b"OggS" in upload
    assert b'filename="recording.ogg"' in upload
    assert "spoken words" in transcriber.requests[0].last
    assert (bot.received[0]["text"], len(bot.received)) == (QUOTE, 2)


def test_chatter_is_not_transcribed_by_default(bot, transcriber):
    bot.send(room="ops", attachments=VOICE)
    assert (transcriber.recordings, bot.received) == ([], [])


def test_auto_post_transcribes_only_recordings_and_starts_no_turn(policy_bot, transcriber):
    bot = policy_bot(engage=lambda s: AMBIENT)
    bot.send("plain", room="ops")
    bot.send(room="ops", attachments=VOICE)
    assert ([body["text"] for body in bot.received], transcriber.requests) == ([QUOTE], [])


def test_an_engaged_turn_with_auto_post_posts_once(policy_bot, transcriber):
    bot = policy_bot(engage=lambda s: AMBIENT | {"engage": True})
    bot.send(room="ops", attachments=VOICE)
    assert [body["text"] for body in bot.received].count(QUOTE) == 1


@pytest.mark.parametrize(("room", "quotes"), [("ops", 1), (None, 3)])
def test_teammates_post_one_transcript_in_a_group_and_each_their_own_in_dms(
    install, make_bot, transcriber, worker, room, quotes
):
    install(policy(engage=lambda s: AMBIENT if s.bot == "echo" else True))
    team = [
        make_bot(agent={"name": name, "team": "t"}, channel_config={"shared_scope": "s"}, chat_policy="test")
        for name in ("echo", "nova", "muse")
    ]
    for bot in team:
        bot.post(room=room, message_id="voice", attachments=VOICE)

    worker.drain()

    assert [body["text"] for bot in team for body in bot.received].count(QUOTE) == quotes
    assert len(transcriber.recordings) == quotes
    assert ["spoken words" in request.last for request in transcriber.requests] == [True, True]


def test_a_failed_transcription_still_lets_the_agent_answer(bot, transcriber, settings):
    settings.TRANSCRIBE_BASE_URL = f"{transcriber.url}/missing"
    message = bot.send(attachments=VOICE)
    assert (message.outcome, len(bot.received)) == ("answered", 1)
    assert "could not be transcribed" in message.attachments.get().error


def test_an_ambient_transcript_is_retried_after_a_failure(policy_bot, transcriber, settings, worker):
    bot = policy_bot(engage=lambda s: AMBIENT)
    settings.TRANSCRIBE_BASE_URL = f"{transcriber.url}/missing"
    message = bot.send(room="ops", attachments=VOICE)
    settings.TRANSCRIBE_BASE_URL = ""

    worker.later(60)

    assert ([body["text"] for body in bot.received], message.attachments.get().error) == ([QUOTE], "")


def test_an_ambient_transcript_is_given_up_on(policy_bot, transcriber, settings, worker):
    settings.TRANSCRIBE_BASE_URL = f"{transcriber.url}/missing"
    message = policy_bot(engage=lambda s: AMBIENT).send(room="ops", attachments=VOICE)
    for _ in range(3):
        worker.later(60)
    message.refresh_from_db()
    assert (message.due_at, message.reason_code) == (None, "policy_declined")


def test_without_a_transcriber_the_agent_is_told_of_the_file(bot, model):
    bot.send(attachments=VOICE)
    assert "its content is not available" in model.requests[0].last


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_recording_goes_only_to_a_server_that_was_configured(make_bot, transcriber, settings, provider):
    ModelEndpoint.objects.create(
        name="local", provider=provider, model_name="fake", base_url=transcriber.base_url, is_default=True
    )
    settings.MODEL_BASE_URL = f"{transcriber.url}/not-this-one"

    make_bot(agent={"runtime": "faq"}).send(attachments=VOICE)

    recording = Attachment.objects.get()
    assert bool(recording.text) == (provider == "openai")
    assert ("ASTRABOX_TRANSCRIBE_BASE_URL" in recording.error) == (provider == "anthropic")
