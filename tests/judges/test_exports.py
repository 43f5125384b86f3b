"""Reading the exports of Slack, Telegram Desktop and DiscordChatExporter."""

import json
import unicodedata
import zipfile
from contextlib import suppress
from io import BytesIO
from pathlib import PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from astrabox.common.utils.errors import APIError
from judges.backtest import read_transcript
from judges.backtest.exports import files
from judges.backtest.exports.reading import read_export
from judges.backtest.questions import questions_in
from judges.backtest.transcript import read_file
from tests.judges import exports
from tests.judges.exports import TALK, WRITERS, Said, save

HELLO = Said(99_000, "Bob", "hello")
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def summary(lines):
    return [(line.sender_name, line.text, line.sent_at.replace(microsecond=0)) for line in lines]


@pytest.mark.parametrize("write", WRITERS)
def test_every_export_gives_the_same_talk(tmp_path, write):
    lines = read_transcript(write(tmp_path, TALK))

    assert summary(lines) == [(said.name, said.text, said.at) for said in TALK]
    assert [line.facts.reference for line in lines] == [None, None, lines[0].id, *[None] * 5]


@pytest.mark.parametrize(
    ("write", "chat", "sender"),
    [
        (exports.slack_zip, "slack:chat:C1", "slack:user:U101"),
        (exports.telegram_file, "tg:chat:-1001234567890", "tg:user:101"),
        (exports.discord_file, "discord:chat:77", "discord:user:101"),
    ],
)
def test_chats_and_senders_have_their_ids_in_access_rules(tmp_path, write, chat, sender):
    line = read_transcript(write(tmp_path, TALK))[0]
    assert (line.facts.chat, line.sender) == (chat, sender)


def test_slack_notices_markup_guests_and_direct_messages(tmp_path):
    def message(second, **more):
        return exports.slack_message(Said(second, "Bob", "x"), **more)

    root = exports.slack_folder(
        tmp_path,
        [],
        [
            message(1, subtype="channel_join"),
            message(2, subtype="tombstone", user="USLACKBOT"),
            message(
                3, text="<!here> see <#C1> and <https://a.example/?a=1&amp;b|this>, <mailto:a@b.c|a@b.c>"
            ),
            message(4, user="U9", user_profile={"real_name": "A guest", "display_name": None}),
            message(5, user=None, subtype="bot_message", bot_id="B1", username="CI"),
            message(6, text="", files=[{"name": "log.txt"}, {"id": "F2", "mode": "tombstone"}]),
        ],
    )
    save(root / "dms.json", [{"id": "D1", "members": ["U101", "U102"]}])
    save(root / "D1/2025-05-01.json", [message(7, text="private")])

    assert [(line.sender_name, line.text, line.facts.from_bot) for line in read_transcript(root)] == [
        ("Bob", "@here see #aide-générale and [this](https://a.example/?a=1&b), a@b.c", False),
        ("A guest", "x", False),
        ("CI", "x", True),
        ("Bob", "[file: log.txt]", False),
    ]


def test_a_slack_folder_that_macos_packed_again(tmp_path):
    root = exports.slack_folder(tmp_path, TALK)
    (root / "aide-générale").rename(root / "aide-ge\u0301ne\u0301rale")
    path = exports.zipped(root, inside="export/")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/export/._users.json", b"\x00\x05")

    lines = read_transcript(path)

    assert (len(lines), lines[0].facts.chat) == (len(TALK), "slack:chat:C1")


@pytest.mark.parametrize(("form", "encoding"), [("NFC", "utf-8"), ("NFD", "utf-8"), ("NFC", "cp850")])
def test_a_zip_that_does_not_mark_the_encoding_of_its_names(tmp_path, form, encoding):
    """As Slack, macOS and Windows write them."""
    name = unicodedata.normalize(form, "aide-générale").encode(encoding)
    root = exports.slack_folder(tmp_path, TALK)
    (root / "aide-générale").rename(root / ("Z" * len(name)))
    data = exports.zipped(root).read_bytes().replace(b"Z" * len(name), name)

    rooms = {(line.facts.chat, line.facts.room.title) for line in read_file(BytesIO(data), "export.zip")}

    assert rooms == {("slack:chat:C1", "#aide-générale")}


@pytest.mark.parametrize(
    ("write", "other", "content"),
    [
        (exports.slack_folder, "*/FC:F07ABC1234:Plan/2025-05-01.json", [exports.slack_message(HELLO)]),
        (exports.slack_folder, "*/FC_F07ABC1234_Plan/2025-05-01.json", [exports.slack_message(HELLO)]),
        (exports.slack_folder, "*/uploads/result.json", {"sent": "by somebody"}),
        (exports.telegram_file, "ChatExport/files/2025-05-01.json", {"sent": "by somebody"}),
        (exports.discord_file, "help.json_Files/a.json", exports.telegram_chat([{"id": 1, "type": "x"}])),
    ],
)
def test_comments_on_canvases_and_files_that_people_sent_are_not_chats(tmp_path, write, other, content):
    path = write(tmp_path, TALK)
    save(tmp_path / other.replace("*", path.name), content)
    assert len(read_transcript(tmp_path)) == len(TALK)


def test_several_telegram_exports_in_one_folder_are_all_read(tmp_path):
    for id_, name in enumerate(["result.json", "result (1).json", "later/result.json"], 1):
        save(tmp_path / name, exports.telegram_chat([exports.telegram_message(HELLO)], id=id_))
    assert len(read_transcript(tmp_path)) == 3


@pytest.mark.parametrize("write", [exports.telegram_file, exports.discord_file])
def test_an_export_that_is_named_by_its_date_is_not_taken_for_slacks(tmp_path, write):
    path = write(tmp_path, TALK).rename(tmp_path / "2025-05-02.json")
    assert len(read_transcript(path)) == len(read_transcript(tmp_path)) == len(TALK)


def test_telegram_formatting_topics_and_deleted_accounts(tmp_path):
    def message(second, reply_to=None, **more):
        return exports.telegram_message(Said(second, "Bob", "x", reply_to), **more)

    spans = [
        {"type": "mention_name", "text": "Ann", "user_id": 101},
        " run ",
        {"type": "code", "text": "ls {0}"},
        {"type": "text_link", "text": " here", "href": "https://a.example"},
    ]
    messages = [
        message(1, type="service", action="topic_created", title="Deploys", text=""),
        message(2, reply_to=1, text=spans),
        message(3, reply_to=2, **{"from": None}),
        {"id": 4, "type": "unsupported"},
        message(5, reply_to=2, reply_to_peer_id="channel9", from_id="channel9", text="", photo="(Not saved)"),
    ]

    first, second, third = read_transcript(save(tmp_path / "result.json", exports.telegram_chat(messages)))

    assert (first.text, first.facts.reference) == ("@Ann run `ls {0}`[ here](https://a.example)", None)
    assert (second.sender_name, second.facts.reference) == ("Deleted account", first.id)
    assert first.conversation == second.conversation == "tg:chat:-1001234567890/topic/1"
    assert (third.sender, third.text, third.facts.reference) == (
        "tg:chat:-1000000000009",
        "[file: photo]",
        None,
    )


def test_a_telegram_forum_whose_topics_are_older_than_the_export(tmp_path):
    talk = [Said(each.second, each.name, each.text, each.reply_to or 2) for each in TALK]

    found = questions_in(read_transcript(exports.telegram_file(tmp_path, talk)))

    assert [bool(each.answer) for each in found] == [True, False, False, True]


def test_telegrams_rich_messages_and_files_without_a_name(tmp_path):
    def plain(text):
        return {"type": "plain", "text": text}

    run = {"type": "concat", "text": [plain("Run "), {"type": "code", "text": plain("make")}]}
    blocks = [
        {"type": "heading", "text": plain("Steps")},
        {"type": "list", "items": [{"content": "text", "text": text} for text in (run, plain("Wait"))]},
    ]
    messages = [
        exports.telegram_message(TALK[0], text=None, rich_message={"rtl": False, "blocks": blocks}),
        exports.telegram_message(TALK[1], text="", file="(File not included.)"),
    ]

    lines = read_transcript(save(tmp_path / "result.json", exports.telegram_chat(messages)))

    assert [line.text for line in lines] == ["Steps\nRun make\nWait", "[file: document]"]


def test_of_a_whole_telegram_account_only_the_groups_are_read(tmp_path):
    said = [exports.telegram_message(HELLO)]
    account = {
        "about": "Here is the data you requested.",
        "contacts": {"list": [{"first_name": "Ann"}]},
        "chats": {"list": [exports.telegram_chat(said, type="personal_chat"), exports.telegram_chat([])]},
        "left_chats": {"list": [exports.telegram_chat(said, type="private_group", id=42)]},
    }
    save(tmp_path / "result.json", account)
    (tmp_path / "sent-by-somebody.json").write_text("{not JSON")

    assert [line.facts.chat for line in read_transcript(tmp_path)] == ["tg:chat:-42"]


def test_a_folder_of_discord_files_joins_threads_to_their_channel(tmp_path):
    exports.discord_file(tmp_path, TALK[:1])
    exports.discord_file(tmp_path / "again", TALK[:1])
    raw = {"content": "<@!101> fixed <:ok:55>", "mentions": [exports.discord_user("Ann Lee")]}
    messages = [exports.discord_message(TALK[1], type="21"), exports.discord_message(HELLO, **raw)]
    save(
        tmp_path / "t.json",
        exports.discord_chat(messages, id="10", type="GuildPublicThread", categoryId="77"),
    )

    question, answer = read_transcript(tmp_path)

    assert (answer.text, answer.facts.chat) == ("@Ann Lee fixed :ok:", question.facts.chat)
    assert answer.facts.thread_root.key == question.id


@pytest.mark.parametrize("thread", ["9", "10"], ids=["opened by itself", "a forum's post"])
def test_the_first_message_of_a_discord_thread_can_be_its_question(tmp_path, thread):
    messages = [exports.discord_message(TALK[0]), exports.discord_message(HELLO, content="Run it.")]
    chat = exports.discord_chat(messages, id=thread, type="GuildPrivateThread", categoryId="77")

    (question,) = questions_in(read_transcript(save(tmp_path / "t.json", chat)))

    assert (question.line.text, question.answer.text) == (TALK[0].text, "Run it.")


@pytest.mark.parametrize("name", ["A.json", "Z.json"])
def test_a_message_that_its_discord_thread_repeats_stays_in_the_channel(tmp_path, name):
    exports.discord_file(tmp_path, TALK[:1])
    forward = {"content": "", "forwardedMessage": {"content": "See", "attachments": [{"fileName": "a.txt"}]}}
    messages = [exports.discord_message(TALK[0]), exports.discord_message(HELLO, **forward)]
    save(tmp_path / name, exports.discord_chat(messages, id="10", type="GuildPublicThread", categoryId="77"))

    question, answer = read_transcript(tmp_path)

    assert (question.conversation, answer.conversation) == ("discord:chat:77", "discord:chat:77/thread/10")
    assert answer.text == "See\n[file: a.txt]"


@pytest.mark.parametrize("write", [exports.telegram_file, exports.discord_file])
def test_a_file_that_an_editor_saved_again(tmp_path, write):
    path = write(tmp_path, TALK)
    clean = read_transcript(path)
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True), encoding="utf-8-sig")
    assert read_transcript(path) == clean


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"<!DOCTYPE html><html>", "Give a Slack export .* Telegram Desktop's result.json"),
        (b'{"messages": [{"role": "user"}]}', "Give a Slack export"),
        (b"[1, 2]", "Give a Slack export"),
        (b'{"type": "private_group", "messages": []}', "holds no message"),
        (b'{"type": "private_group", "messages": [{"id": 1, "type": "message"}]}', "message 1: date"),
        (b'{"type": "private_group", "messages": [{"id": 1, "type": "Message"}]}', "message 1: type"),
        (b'{"type": "private_group", "messages": [{"id": 1, ', "is not whole JSON"),
        (b"[" * 10_000, "nested more than 64 deep"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04 and no more", "cannot be unpacked"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_refused_with_its_cause(content, problem):
    with pytest.raises(APIError, match=problem):
        read_file(BytesIO(content), "chat.json")


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_FILES"])
def test_an_archive_past_a_limit_is_not_unpacked(tmp_path, monkeypatch, limit):
    path = exports.slack_zip(tmp_path, TALK)
    monkeypatch.setattr(files, limit, 2)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("It was unpacked."))
    with pytest.raises(APIError, match="more than the limit of"):
        read_transcript(path)


def json_lines(folder, talk):
    rows = ({"room": "help", "sender": said.name, "text": said.text} for said in talk)
    (folder / "talk.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder / "talk.jsonl"


@pytest.mark.parametrize("write", [*WRITERS, json_lines])
def test_the_limit_on_one_message_does_not_count_its_neighbours(tmp_path, monkeypatch, write):
    monkeypatch.setattr(files, "ENTRY_BYTES", 200_000)
    assert len(read_transcript(write(tmp_path, [Said(n, "Bob", "a" * 20_000) for n in range(1, 21)]))) == 20
    with pytest.raises(APIError, match="has a message or entry past the limit"):
        read_transcript(write(tmp_path, [Said(1, "Bob", "a" * 400_000)]))


@pytest.mark.parametrize("write", [*WRITERS, json_lines])
def test_too_many_messages_are_refused(tmp_path, monkeypatch, write):
    monkeypatch.setattr(files, "MOST_MESSAGES", len(TALK) - 1)
    with pytest.raises(APIError, match="past the limit of 7 messages"):
        read_transcript(write(tmp_path, TALK))


def packed(message):
    """The three exports of one message, by the function that writes such a message."""
    slack = BytesIO()
    with zipfile.ZipFile(slack, "w") as archive:
        archive.writestr("help/2025-05-01.json", json.dumps([message(exports.slack_message)]))
    yield slack.getvalue()
    yield json.dumps(exports.telegram_chat([message(exports.telegram_message)])).encode()
    yield json.dumps(exports.discord_chat([message(exports.discord_message)])).encode()


@seeded
@given(st.text(st.sampled_from('a<>&;|"\\{}\n\u2028é😀 ')))
def test_any_text_comes_back_as_it_was_typed(text):
    said = Said(1, "Bob", f"a{text}b")
    for data in packed(lambda write: write(said)):
        assert [line.text for line in read_file(BytesIO(data), "export")] == [said.text]


@seeded
@given(st.text(st.sampled_from('\\x01"\x01\x1f')), st.integers(1, 9))
def test_telegrams_own_escapes_are_read_wherever_the_file_is_cut_into_pieces(text, size):
    class InPieces(BytesIO):
        def read(self, most):
            return super().read(size if most > 3 else most)

    chat = json.dumps(exports.telegram_chat([exports.telegram_message(Said(1, "Bob", f"a{text}b"))]))
    data = chat.replace("\\u00", "\\x").encode()
    member = files.Member(PurePosixPath("result.json"), len(data), lambda: InPieces(data))

    assert [line.text for line in read_export("export", [member])] == [f"a{text}b"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "type"]), inner),
    max_leaves=4,
)


@seeded
@given(st.integers(0, 20), JSON)
def test_any_value_in_any_key_is_read_or_refused(place, value):
    def spoilt(write):
        message = write(TALK[2])
        return {**message, list(message)[place % len(message)]: value}

    for data in packed(spoilt):
        with suppress(APIError):
            assert read_file(BytesIO(data), "export")[0].sent_at.tzinfo


@seeded
@given(st.integers(0, 2000), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused(place, damage):
    for data in packed(lambda write: write(HELLO)):
        at = place % len(data)
        with suppress(APIError):
            assert read_file(BytesIO(data[:at] + damage + data[at + 1 :]), "export")
