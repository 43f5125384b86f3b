"""Messages that speak to AstraBox rather than to the Agent: answers to its questions, and commands."""

import re
from collections.abc import Sequence
from datetime import datetime

from deployments.models import Deployment, ExecutionMode
from inbox.feedback.corrections import Correction
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Exposure, Question
from inbox.turns import questions
from judges.decision.case import Decided, Deliberation
from judges.decision.steps import accounts, handing_over

_HANDLE = re.compile(r"\s*(?:@\S+|\S+:)\s+")
_COMMAND = re.compile(
    r"/(new|stop|help|why|human|resume|correct)(@\S+)?(?:(?::\s*|\s+)(.+))?", re.IGNORECASE | re.DOTALL
)
_STEP = "question"
_WHICH_QUESTION = (
    "More than one question is waiting here, so I did not take that as an answer. "
    "Reply to the question that you mean, or press its button."
)


def answer_to_question(d: Deliberation) -> None:
    facts = d.case.facts
    if facts.action:
        question, number = questions.pressed(d.case.deployment, facts.action)
        raise _answer(d, question if question and question.is_open else None, number)
    if facts.from_bot or d.case.findings.operator or command_in(d):
        return
    text = _without_handle(d)
    quoted = Question.objects.filter(pk=facts.question_id).first() if facts.question_id else None
    if quoted and quoted.is_open:
        raise _answer(d, quoted, text)
    if quoted and questions.is_numbers(text):
        raise _answer(d, None, text)
    if waiting := d.case.lookups.open_questions():
        _answer_or_move_on(d, waiting, text)


def chat_command(d: Deliberation) -> None:
    found = None if d.case.facts.from_bot else command_in(d)
    if found is None:
        return
    command, words = found
    d.decision.exposure = Exposure.NONE
    if command in ("new", "stop"):
        accounts.execution_account(d)
    elif command == "human":
        handing_over.human(d, words)
    elif command == "resume":
        handing_over.resume(d)
    elif command == "correct":
        _correct(d, words)
    d.decision.command, d.decision.scope = command, d.decision.rule.agent
    raise d.conclude("command", Outcome.ANSWERED, Reason.COMMAND, f"It is /{command}.")


def _correct(d: Deliberation, answer: str) -> None:
    trusted = d.decision.tier == "owner" or handing_over.is_helper(d)
    d.decision.correction = Correction(answer, approved=trusted)
    becomes = "is saved as an answer" if trusted else "is only a suggestion, until it is approved"
    d.note("correction", f"A correction from this sender {becomes}.")


def _without_handle(d: Deliberation) -> str:
    """The text, without the handle in front of it if that is the Agent's."""
    handle = _HANDLE.match(d.case.text) if d.case.facts.mention else None
    return d.case.text[handle.end() if handle else 0 :].strip()


def command_in(d: Deliberation) -> tuple[str, str] | None:
    """Return the message's command and the words after it, which only some commands may have."""
    match = _COMMAND.fullmatch(_without_handle(d))
    if match is None or (match[2] and not d.case.facts.addressed):  # That one names another bot.
        return None
    command, words = match[1].lower(), match[3] or ""
    return (command, words) if command in ("human", "correct") or not words else None


def _answer_or_move_on(d: Deliberation, waiting: Sequence[Question], text: str) -> None:
    """Take a message that quotes no question as the answer to one, if it can be meant for no other."""
    fitting = [each for each in waiting if _answers_unquoted(d, each, text) and _may_answer(d, each)]
    own = [each for each in waiting if each.asker == d.case.participant]
    fitting = [each for each in fitting if each in own] or fitting  # An owner's answer is to their own first.
    if not (fitting or own) or _is_number_for_another(d):
        return
    others = _asked_by_others(d, since=min(d.case.sent_at, *(each.created_at for each in waiting)))
    if others and _quotes(d):
        return  # It replies to somebody else, so our question stays open.
    contested = any(_could_answer_too(d, each, text) for each in others)
    if not (fitting or _quotes(d)):
        fitting = [each for each in own if questions.counts_from_one(each.ask, text)]
    if not fitting:
        d.decision.moves_on_from = [] if contested else own
        return
    if len(fitting) == 1 and not contested:
        raise _answer(d, fitting[0], text)
    d.decision.exposure, d.decision.notice = Exposure.NONE, _WHICH_QUESTION
    raise d.conclude(_STEP, Outcome.REFUSED, Reason.ANSWER_UNCLEAR, "More than one question was waiting.")


def _is_number_for_another(d: Deliberation) -> bool:
    handle = None if d.case.facts.addressed else _HANDLE.match(d.case.text)
    return handle is not None and questions.is_numbers(d.case.text[handle.end() :].strip())


def _asked_by_others(d: Deliberation, *, since: datetime) -> list[Question]:
    """Return other Agents' questions in this chat, unless the message is plainly for this Agent."""
    case, facts = d.case, d.case.facts
    if facts.direct or facts.mention or (facts.reply_to_agent and _quotes(d)):
        return []
    return questions.asked_by_others(case.deployment, facts.chat, case.lookups.topic, since=since)


def _quotes(d: Deliberation) -> bool:
    """Whether the sender chose a message to reply to. In a thread, any message may refer to the first."""
    facts = d.case.facts
    return facts.reference not in (None, facts.thread_root and facts.thread_root.key)


def _could_answer_too(d: Deliberation, question: Question, text: str) -> bool:
    """Whether another Deployment may take this message as an answer, or has. If unsure, it may."""
    if not question.is_open:
        taken, closed_at = question.answer_event, question.closed_at
        return bool(taken and closed_at and taken.text == d.case.text and closed_at >= d.case.sent_at)
    other, sender = question.deployment, d.case.participant
    may_answer = (
        question.asker in (None, sender)
        or sender in other.rules.owners
        or other.question_answerers == Deployment.Answerers.MEMBERS
        or other.execution_mode == ExecutionMode.LINKED
        or bool(other.chat_policy)
    )
    return may_answer and questions.picks_by_number(question.ask, text)


def _answers_unquoted(d: Deliberation, question: Question, text: str) -> bool:
    ask = question.ask
    if not ask.options:
        # Not every platform has quotes, and an open question has no number to send.
        return bool(text) and d.case.facts.addressed and question.asker == d.case.participant
    return questions.picks_by_number(ask, text)


def _may_answer(d: Deliberation, question: Question) -> bool:
    deployment, channel = d.case.deployment, question.turn.session.channel
    if d.case.facts.from_bot:
        return False
    if deployment.execution_mode == ExecutionMode.LINKED:
        account = accounts.linked_account(d)
        return account is not None and account.pk == question.turn.session.account_id
    anyone = question.asker is None or deployment.question_answerers == Deployment.Answerers.MEMBERS
    # The sender's tier is that of the chat they wrote in, which need not be the question's.
    same_chat = channel is not None and channel.key == d.case.facts.chat
    return (anyone and same_chat) or d.decision.tier == "owner" or question.asker == d.case.participant


def _answer(d: Deliberation, question: Question | None, text: str) -> Decided:
    d.decision.exposure = Exposure.NONE
    if question is None:
        d.decision.notice = "That question has already been decided or closed."
        return d.conclude(_STEP, Outcome.REFUSED, Reason.QUESTION_CLOSED)
    if not _may_answer(d, question):
        d.decision.notice = "That question is for somebody else, and stays open."
        return d.conclude(_STEP, Outcome.REFUSED, Reason.NOT_ANSWERER)
    answer = questions.read_answer(question.ask, text, d.case.participant)
    if answer is None:
        d.decision.notice = f"I could not read that as an answer. {questions.how_to_answer(question.ask)}"
        return d.conclude(_STEP, Outcome.REFUSED, Reason.ANSWER_UNCLEAR)
    d.decision.answers = (question, answer)
    return d.conclude(_STEP, Outcome.ANSWERED, Reason.QUESTION_ANSWERED)
