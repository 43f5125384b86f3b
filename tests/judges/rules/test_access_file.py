import pytest
import yaml
from django.core.management import CommandError
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from deployments.models import AuditEntry, FeatureContext, Role
from judges.rules.access_file import dump_yaml, read_yaml
from tests.judges.support import run

FILE = r"""
bots:
  nova:
    default:  # every chat
      context: { peers: false }
    chats:
      "tg:chat:-100123":
        role: team-ops
        members: everyone
        engage: always
        agent: chat
        context: { thread: 20, from: all }
        limit:
          turnsPerHour: 30
roles:
  team-ops:
    instructions: |
      Be brief.
      Grüße.
    contexts: [ticket]
contexts:
  ticket: { when: '(T-\d+)', keep: 2 }
"""


@pytest.fixture
def bot(make_bot):
    return make_bot(name="nova")


@pytest.fixture
def load(tmp_path, bot):
    def load(text, *options, encoding="utf-8"):
        (tmp_path / "access.yaml").write_bytes(text.encode(encoding))
        return run("access_import", tmp_path / "access.yaml", *options)

    return load


def in_rule(text):
    return f"bots: {{nova: {{chats: {{ops: {{role: default, {text} }} }} }} }}"


def test_an_import_applies_to_the_next_message(load, bot, model):
    assert "serves only the chats and people that its rules name" in load(FILE)
    assert bot.send("see T-7", room="tg:chat:-100123").turn.contexts == {"ticket": "T-7"}
    assert "Be brief." in model.requests[0].system


def test_an_export_gives_back_what_was_imported(load):
    load("\ufeff" + FILE.replace("\n", "\r\n"))
    assert yaml.safe_load(run("access_export")) == yaml.safe_load(FILE)


def test_importing_an_export_changes_nothing(load, bot, make_bot):
    load(FILE)
    others = [make_bot(), make_bot(access_mode="open", access={"blocked": ["0123"], "dm": None})]
    entries = AuditEntry.objects.count()

    assert "Nothing changed." in load(run("access_export"))

    assert [each.deployment.revision for each in (bot, *others)] == [2, 1, 1]
    assert [each.deployment.access_mode for each in others] == ["open", "open"]
    assert AuditEntry.objects.count() == entries


def test_an_entry_replaces_whole_and_unnamed_ones_stay(load, bot):
    load(FILE)
    load("roles:\n  team-ops:\n    tools: []\nbots:\n")
    role = Role.objects.get(name="team-ops")
    assert (role.instructions, role.tools, bot.deployment.revision) == ("", [], 2)
    assert FeatureContext.objects.get().keep == 2


def test_a_dry_run_saves_nothing(load):
    before = run("access_export")
    assert "roles.team-ops: created" in load(FILE, "--dry-run")
    assert run("access_export") == before


def test_one_fault_refuses_everything_and_each_entrys_fault_is_named(load, bot):
    before = run("access_export")
    with pytest.raises(CommandError) as refusal:
        load(FILE.replace("roles:", "  muse: {}\nroles:\n  other: {tool: []}"))
    assert str(refusal.value).splitlines() == [
        "Nothing was imported.",
        "  roles.other.tool: unknown key; did you mean tools?",
        "  bots.muse: no Deployment is named 'muse'. There are: nova",
    ]
    assert (run("access_export"), bot.deployment.revision) == (before, 1)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("engagement: {}", "engagement: unknown key here: it is retired; use engage in a rule"),
        ("chats: {}", "chats: unknown key here: it belongs under bots.<name>"),
        ("bot: {}", "bot: unknown key; did you mean bots?"),
        ("bots: [{name: nova}]", "bots: must be a mapping"),
        ("bots: {nova: always}", "bots.nova: must be a mapping"),
        ("bots: {nova: {engagement: }}", "bots.nova.engagement: unknown key here: it is retired"),
        ("bots: {nova: {engaged: {}}}", "bots.nova.engaged: unknown key here: it is retired"),
        ("bots: {nova: {engage: always}}", "bots.nova.engage: unknown key here: it belongs in a rule"),
        ("bots: {nova: {owners: ann}}", "bots.nova.owners: must be a list"),
        ("bots: {nova: {chats: {ops: }}}", "bots.nova.chats.ops: must be a mapping"),
        (in_rule("peers: false"), "ops.peers: unknown key here: it belongs under a rule's context"),
        (in_rule("turnsPerHour: 3"), "ops.turnsPerHour: unknown key here: it belongs under a rule's limit"),
        (in_rule("member: everyone"), "ops.member: unknown key; did you mean members?"),
        (in_rule("members: ann"), "ops.members: must be everyone, admins or a list"),
        (in_rule("engage: no"), "ops.engage: Input should be 'all', 'always'"),
        (in_rule("context: {thread: -1}"), "ops.context.thread: must be a number of rows"),
        (in_rule("context: {thread: 1.5}"), "ops.context.thread: must be a number of rows"),
        (in_rule("context: {thread: true}"), "thread must be a number of rows"),
        (in_rule("response_instruction: Speak."), "nova.chats.ops.response_instruction: It applies only to"),
        ("bots: {nova: {dm: {role: x}}}", "bots.nova.dm.role: No role is named 'x'"),
        ("roles: {r: {instructions: [a]}}", "roles.r.instructions: must be text"),
        ("roles: {r: {contexts: [x]}}", "roles.r.contexts: There is no feature context named x"),
        ("contexts: {c: {when: '('}}", "contexts.c.when: This is not a regular expression"),
        ("contexts: {c: {keep: yes}}", "contexts.c.keep: must be a whole number"),
        ("bots:\n  nova: {}\n  'nova': {}", "line 3: the key nova is given twice, first on line 2"),
        ("bots:\n\tnova: {}", "Indent with spaces"),
        ("bots:\n  nova:\n    owners: [@ann:example.org]", "Put an ID that starts with @ or ! in quotes"),
        ("bots:\n  nova:\n    blocked: [“666”]", "line 3: “666” is in curly quotes"),
        ("roles:\n  r:\n    tools:\n    # - refund", "roles.r.tools: is empty; write [] for none"),
        ("bots: {nova: {default: {members: everyone}, dm: {members: }}}", "nova.dm.members: is empty"),
        ("bots: {}\n---\nbots: {}", "expected a single document"),
        ("bots: &a {nova: *a}", "recursive"),
        ("# nothing", "must be a mapping with the keys bots"),
    ],
)
def test_a_fault_is_named_with_its_place(load, text, problem):
    with pytest.raises(CommandError) as refusal:
        load(text)
    assert problem in str(refusal.value)


def test_a_judged_rule_needs_a_judge_in_an_import_too(load, settings):
    settings.TITLE_MODEL_ENABLED = False
    with pytest.raises(
        CommandError, match=r"bots\.nova\.chats\.ops\.engage: The policy proactive needs a judge"
    ):
        load(in_rule("engage: proactive"))


def test_a_missing_or_undecodable_file_is_named(load, tmp_path):
    with pytest.raises(CommandError, match=r"none\.yaml cannot be read: No such file"):
        run("access_import", tmp_path / "none.yaml")
    with pytest.raises(CommandError, match="Save it as UTF-8"):
        load(FILE, encoding="utf-16")


def test_ids_stay_as_they_were_written(load, bot):
    rule = "{role: default, members: [0123, no, 12:30, 1e5, 2024-05-01], context: {peers: no, thread: off}}"
    load(f"bots:\n  nova:\n    owners: [42]\n    chats:\n      -100123: {rule}\n      on: {{role: default}}")

    access = bot.deployment.access
    assert (access["owners"], set(access["chats"])) == (["42"], {"-100123", "on"})
    assert access["chats"]["-100123"]["members"] == ["0123", "no", "12:30", "1e5", "2024-05-01"]
    assert access["chats"]["-100123"]["context"] == {"peers": False, "thread": False}


def test_rules_can_be_shared_by_anchor(load, bot):
    load("bots: {nova: {chats: {a: &r {role: default, engage: always}, b: {<<: *r, engage: never}}}}")
    assert bot.deployment.access["chats"]["b"] == {"role": "default", "engage": "never"}


ODD = ["<<", "~", "null", "no", "007", "thread", "a\n b ", "\x85", "=", "1_0", "“a”"]
TEXTS = st.text() | st.sampled_from(ODD)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(TEXTS, TEXTS | st.lists(TEXTS, max_size=2), max_size=3))
def test_any_text_survives_the_file(tmp_path, document):
    (tmp_path / "file").write_text(dump_yaml(document), encoding="utf-8")
    assert read_yaml(tmp_path / "file") == document
