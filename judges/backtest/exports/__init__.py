"""Reading a chat's history as Slack, Telegram Desktop and DiscordChatExporter save it.

`files` lists and bounds what was handed in, `streaming` reads JSON a message at a time, each platform's
module turns its messages into `posts`, and `reading` picks the format.
"""
