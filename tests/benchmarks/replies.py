"""Replies through Telegram's long polling: throughput, CPU, latency, start-up and idling."""

import statistics
import threading
import time
from collections import defaultdict

from tests.benchmarks.rig import REPLY, cpu_seconds, memory_mb

_REPLIES = 300
_LONE_MESSAGES = 20
_IDLE_SECONDS = 20


def exchange(subject, count, chats):
    """Keep one mention outstanding in each chat until `count` are answered. Returns the seconds taken."""
    bot, done = subject.bot, threading.Event()
    left = {"to_send": count - len(chats), "to_hear": count}

    def mention(chat):
        bot.say(chat, f"{bot.handle} how did the deploy go?")

    def on_sent(chat, message):
        assert REPLY in message["text"], message["text"]
        left["to_hear"] -= 1
        left["to_send"] -= 1
        if left["to_send"] >= 0:
            mention(chat)
        if not left["to_hear"]:
            done.set()

    bot.on_sent = on_sent
    started = time.perf_counter()
    for chat in chats:
        mention(chat)
    assert done.wait(30 + count), f"{subject.name} left {left['to_hear']} unanswered"
    return time.perf_counter() - started


def measure(subjects, repeats):
    """Medians by subject. Repeats are interleaved, and only one subject runs at a time."""
    samples = {subject.name: defaultdict(list) for subject in subjects}
    for repeat in range(repeats):
        for subject in subjects:
            try:
                for name, value in _one_run(subject, idle=repeat == 0):
                    samples[subject.name][name].append(value)
            finally:
                subject.stop()
    return {
        name: {key: statistics.median(values) for key, values in found.items()}
        for name, found in samples.items()
    }


def _one_run(subject, *, idle):
    yield "start_s", subject.start()
    exchange(subject, 1, subject.chats[:1])
    if idle:
        time.sleep(3)
        before = cpu_seconds(subject.process)
        time.sleep(_IDLE_SECONDS)
        yield "idle_cpu_percent", (cpu_seconds(subject.process) - before) / _IDLE_SECONDS * 100
        yield "idle_mb", memory_mb(subject.process)
    exchange(subject, len(subject.chats), subject.chats)

    lone = []
    for chat in subject.chats[:_LONE_MESSAGES]:
        time.sleep(0.2)
        lone.append(exchange(subject, 1, [chat]))
    yield "latency_ms", statistics.median(lone) * 1000
    back_to_back = [exchange(subject, 1, [chat]) for chat in subject.chats[-_LONE_MESSAGES:]]
    yield "back_to_back_ms", statistics.median(back_to_back) * 1000

    before = cpu_seconds(subject.process)
    yield "replies_per_s", _REPLIES / exchange(subject, _REPLIES, subject.chats)
    time.sleep(0.5)  # What follows the last send counts too.
    yield "cpu_ms", (cpu_seconds(subject.process) - before) / _REPLIES * 1000


def memory_growth(subject):
    """Memory after 20,000 messages against that after 2,000. One in ten mentions the Agent."""
    subject.start()
    try:
        sizes = []
        for _ in range(10):
            for _ in range(4):
                for chat in subject.chats * 9:
                    subject.bot.say(chat, "has anyone looked at the build today")
                exchange(subject, len(subject.chats), subject.chats)
            sizes.append(memory_mb(subject.process))
        return {"mb_after_2000": sizes[0], "mb_after_20000": sizes[-1]}
    finally:
        subject.stop()
