"""Leaving a question to people first, and speaking only with a source. See docs/help-channel.md."""

from astrabox.seams.chat_policy import ChatRule
from inbox.messages.reasons import Outcome, Reason
from judges.decision import answers, chatter
from judges.decision.case import Deliberation, Need


def puts_people_first(rule: ChatRule) -> bool:
    return bool(rule.wait_for_people_seconds or rule.require_sources or rule.review_unprompted)


def answer_to_person(d: Deliberation) -> None:
    """Note the earlier questions that the message answers. A stranger's answer counts too."""
    case, facts = d.case, d.case.facts
    if not puts_people_first(d.decision.rule) or facts.addressed or Need.PEOPLE in case.findings.asked:
        return
    pointed_at = filter(None, (facts.reference, facts.thread_root.key if facts.thread_root else None))
    found = answers.answered_by(case.participant, case.text, facts, case.lookups.unanswered(*pointed_at))
    d.decision.answers_people = [question.id for question in found]


def people_first(d: Deliberation) -> None:
    """Hold back a message that did not address the Agent, until people have had their time.

    Then search the knowledge, so that a question which it cannot answer costs no model call.
    """
    case, rule = d.case, d.decision.rule
    if case.facts.addressed or not puts_people_first(rule):
        return
    if d.decision.answers_people and not chatter.has_question_mark(case.text):
        raise d.conclude("people", Outcome.CONTEXT, Reason.ANSWERS_PERSON)
    d.decision.wait_seconds = rule.wait_for_people_seconds or 0
    if d.decision.wait_seconds:
        d.note("people", f"People have {d.decision.wait_seconds:g} s to answer it first.")
        d.require(Need.PEOPLE)
    if rule.require_sources:
        d.require(Need.SEARCH)
        if not case.findings.answerable:
            raise d.conclude("sources", Outcome.CONTEXT, Reason.NOT_IN_KNOWLEDGE)
        d.note("sources", "The Agent's knowledge may answer it. The reply must cite a source.")
