import pytest
from django.core.management import CommandError

from deployments.encryption import keys
from deployments.models import Deployment, Installation
from inbox.models import Message
from tests.factories import DeploymentFactory

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("data_folder")]


@pytest.mark.parametrize("options", [(), ("--without-keys",)])
def test_a_backup_that_could_not_be_restored_is_refused(command, bot, tmp_path, options):
    keys.key_file().unlink()
    with pytest.raises(CommandError, match=r"encryption key .* is missing.*discard_secrets"):
        command("backup", tmp_path / "backup.zip", *options)
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_secrets_are_discarded_only_when_forced(command, bot):
    name, key = bot.deployment.name, keys.active_key()
    keys.key_file().unlink()
    assert f"deployment {name}: credentials" in command("discard_secrets", "--dry-run")["discarded"]
    with pytest.raises(CommandError, match="add --force"):
        command("discard_secrets")

    keys.write_ring([key])
    assert command("discard_secrets", "--force")["discarded"] == []
    assert bot.send("still there?").outcome == "answered"


def test_everything_but_the_secrets_outlives_the_key(command, bot, client, tmp_path):
    before = bot.send("before")
    keys.key_file().unlink()

    assert "enter these again" in command("discard_secrets", "--force", text=True)

    assert client.get("/readyz").status_code == 200
    assert command("backup", tmp_path / "backup.zip")["keys_included"]
    assert Message.objects.get(pk=before.pk).text == "before"
    assert not bot.deployment.enabled
    bot.edit(enabled=True)
    assert bot.post("with the old secret").status_code == 401
    bot.secret = bot.deployment.secret
    assert bot.send("after").outcome == "answered"


def test_a_secret_that_an_older_key_decrypts_is_kept(command, settings):
    settings.ENCRYPTION_KEYS = ["the-old-key"]
    kept = DeploymentFactory(credentials={"token": "kept"})
    secret = Deployment.objects.get().secret
    settings.ENCRYPTION_KEYS = ["the-lost-key", "the-old-key"]
    Installation.objects.update(key_fingerprint="")
    lost = DeploymentFactory(credentials={"token": "lost"})
    settings.ENCRYPTION_KEYS = ["the-old-key"]

    command("discard_secrets", "--force")

    kept, lost = (Deployment.objects.get(pk=each.pk) for each in (kept, lost))
    assert (kept.enabled, kept.credentials, kept.secret) == (True, {"token": "kept"}, secret)
    assert (lost.enabled, lost.credentials) == (False, {})
