"""Posting with no message to answer: schedules, reminders and event hooks. See docs/schedules.md.

actions     saving, deleting and "Run now"
times       when a schedule is next due
firing      turning a due schedule into a Run
reminders   the schedules that members set from a chat
hooks       storing a hook's event as a Run
excerpts    shortening a payload for the prompt
runs        what the Runs of both kinds share

`inbox.turns.unasked` takes a queued Run on to its Turn.
"""
