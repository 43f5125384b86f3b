import pytest

from astrabox.seams.channel import (
    ChannelEvent,
    ChannelInteraction,
    ChannelStreamedReply,
    TransientDeliveryError,
)


class Reply(ChannelStreamedReply):
    """Posts to a chat that is a dictionary of texts by ID."""

    def __init__(self, chat, prior_aliases=()):
        super().__init__(prior_aliases)
        self.chat, self.calls, self.fault, self.drafts = chat, 0, None, True

    async def post(self, event):
        if event.type == "progress" and not self.drafts:
            return None
        self.calls += 1
        self.chat[key := f"m{self.calls}"] = event.text
        return [key]

    async def edit(self, message_id, event):
        self.calls += 1
        if self.fault:
            raise self.fault
        if message_id in self.chat:
            self.chat[message_id] = event.text
        return message_id in self.chat


def draft(text):
    return ChannelEvent("progress", text=text)


async def test_the_first_text_is_posted_and_then_edited():
    reply = Reply({})

    assert await reply.emit(ChannelEvent("turn_started")) is None
    assert await reply.emit(draft(" ")) is None
    receipts = [await reply.emit(draft(text)) for text in ("One", "One, two")]

    assert reply.chat == {"m1": "One, two"}
    assert [receipt.message_ids for receipt in receipts] == [["m1"], ["m1"]]


async def test_text_that_is_shown_is_sent_again_only_to_add_a_question():
    reply = Reply({})
    await reply.emit(draft("Done"))

    assert (await reply.emit(ChannelEvent("settled", text="Done"))).message_ids == ["m1"]
    assert reply.calls == 1
    await reply.emit(ChannelEvent("settled", text="Done", interaction=ChannelInteraction("q")))
    assert reply.calls == 2


async def test_a_later_attempt_edits_the_newest_message_of_the_earlier_ones():
    reply = Reply({"a": "Old", "b": "Draft"}, ["a", "b"])

    await reply.emit(draft("New"))

    assert reply.chat == {"a": "Old", "b": "New"}


async def test_a_deleted_message_is_posted_again():
    reply = Reply({}, ["gone"])

    receipt = await reply.emit(draft("New"))

    assert reply.chat == dict.fromkeys(receipt.message_ids, "New") == {"m2": "New"}


async def test_text_that_failed_to_send_does_not_count_as_shown():
    reply = Reply({"a": "Old"}, ["a"])
    reply.fault = TransientDeliveryError()
    with pytest.raises(TransientDeliveryError):
        await reply.emit(draft("New"))

    reply.fault = None
    await reply.emit(draft("New"))

    assert reply.chat == {"a": "New"}


async def test_a_draft_that_was_held_back_is_posted_when_it_settles():
    reply = Reply({})
    reply.drafts = False

    assert await reply.emit(draft("Done")) is None
    await reply.emit(ChannelEvent("settled", text="Done"))

    assert reply.chat == {"m1": "Done"}
