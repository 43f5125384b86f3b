"""How the inbox tells the layers above it."""

from django.dispatch import Signal

output_appended = Signal()
"""A Session's log grew. Sent in the same transaction, with `deployment`, `turn` and `event`."""

draft_written = Signal()
"""A reply's `text` is for review, and not in the log. Sent as `output_appended` is, after it."""

notice_posted = Signal()
"""Something must be said about a `message`: `deployment`, `text`, `private`, `kind` and `mentions`."""

reply_overtaken = Signal()
"""A person answered what a settled `turn` of a `deployment` answers unasked. Sent under the Team's lock."""

drafts_unwanted = Signal()
"""The drafts for the `wanted` questions of a `message`'s sender in that chat end, for a `reason`.

Its one receiver returns their Turns.
"""

answers_removed = Signal()
"""Saved answers that these `turns` were given are being removed. Sent under the Team's lock."""

text_posted = Signal()
"""A schedule's fixed text is due: `deployment` and `run`. Sent in the transaction that stores the Run."""

route_chosen = Signal()
"""A schedule's or a hook's `session` posts in its Conversation by this `reply_context`."""

checking_chat = Signal()
"""The guard asks whether a `deployment` still has a `session`'s chat. A receiver returns why not, or None."""

team_changed = Signal()
"""A Team's records may have changed. Sent after the commit, with `team_key`. Receivers must be quick."""

tier_wanted = Signal()
"""Asks for the tier of a quoted message's author: `deployment`, `message`, `copy`, `lease`.

Its one receiver, `judges.consult.authors.tier_in_full`, returns the tier.
"""
