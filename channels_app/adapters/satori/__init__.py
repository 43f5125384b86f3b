"""Feishu, DingTalk, QQ and others, through a Satori gateway. See docs/platforms/satori.md."""
