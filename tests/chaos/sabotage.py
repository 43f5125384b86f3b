"""Ways to take a safeguard out of the servers, to show that the run then fails."""


def fencing():
    """A worker's writes are accepted even after its lease has gone to another."""
    from astrabox.work.leases import Leased

    for name in ("write", "release", "check_held"):
        setattr(Leased, name, _with_latest_fence(getattr(Leased, name)))


def _with_latest_fence(method):
    def unfenced(row, *args, **kwargs):
        row.refresh_from_db(fields=["fence"])
        return method(row, *args, **kwargs)

    return unfenced


def sweep():
    """Nobody looks for Turns whose worker has died."""
    from astrabox.work import runner

    runner.kinds["turn"].oldest_due = list


def flags():
    """A send that may have been posted is repeated without a flag."""
    from channels_app.outbox import outcomes

    outcomes._could_post_twice = lambda *_: False


def switch():
    """Searches are given each batch of a sync as soon as it is stored."""
    from deployments.knowledge.learning import Learning

    store = Learning._store_passages

    def store_and_publish(learning, batch, recipe):
        store(learning, batch, recipe)
        learning._unindexed = lambda _: learning._current.none()
        learning._publish(recipe)
        del learning._unindexed

    Learning._store_passages = store_and_publish


def people():
    """A person's answer does not end a wait."""
    from inbox.turns import overtaking

    overtaking.record_answer = lambda *_: None


def edits():
    """An approved draft is posted as the model wrote it."""
    from channels_app.outbox import drafts

    release = drafts.release
    drafts.release = lambda draft, _: release(draft, [draft.text])


def clock():
    """A schedule's time moves on, and nothing is done about it."""
    from inbox.schedules import firing

    firing.carry_out = lambda *_: None


def ids():
    """A hook takes a redelivered event for a new one."""
    from inbox.schedules import hooks

    def forget(hook, key, **_):
        hook.runs.filter(key=key).update(key=None)

    hooks._earlier = forget


def fallback():
    """A model's fallback is never asked."""
    from deployments import model_choice

    settings = model_choice.ModelSettings
    model_choice.ModelSettings = lambda **fields: settings(**fields | {"fallback": None})


def files():
    """No file is kept with its message, or posted with its reply."""
    from channels_app.outbox import files
    from inbox.models import Attachment

    Attachment.objects.bulk_create = files.rows = lambda *_, **__: []


NAMES = [
    each.__name__ for each in (fencing, sweep, flags, switch, people, edits, clock, ids, fallback, files)
]
