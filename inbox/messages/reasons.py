"""What became of a message, and why. docs/reasons.md lists the codes."""

from django.db import models


class Outcome(models.TextChoices):
    PENDING = "pending"
    ANSWERED = "answered"
    SILENT = "silent"
    CONTEXT = "context"
    REFUSED = "refused"
    FAILED = "failed"


class Reason(models.TextChoices):
    # The Agent is engaged
    DIRECT_MESSAGE = "direct_message", "It is a direct message."
    MENTION = "mention", "It mentions the Agent."
    REPLY_TO_AGENT = "reply_to_agent", "It replies to the Agent."
    POLICY_ALL = "policy_all", "The policy answers every message."
    POLICY_ENGAGED = "policy_engaged", "The chat policy's engage() said to answer."
    JUDGE_ACCEPTED = "judge_accepted", "The judge said to answer."
    DIGEST = "digest", "It is part of a digest."
    BURST = "burst", "It was sent together with a message that the Agent answers."
    ASKER_MENTIONED = "asker_mentioned", "Its sender addressed the Agent before it had a reply."
    OPERATOR = "operator", "An operator asked for an answer."
    DRAFT_APPROVED = "draft_approved", "A person approved the Agent's draft."

    # Not decided yet
    AWAITING_OBSERVATION = "awaiting_observation", "It is authorized, and its text has not arrived yet."
    AWAITING_QUOTE = "awaiting_quote", "It may quote a reply that is still being sent."
    SCREENING = "screening", "It waits for the chat policy, the platform or the account resolver."
    JUDGING = "judging", "It waits for the judge."
    AWAITING_PEOPLE = "awaiting_people", "It waits to see whether a person answers."
    SEARCHING = "searching", "It waits for a search of the Agent's knowledge."
    AWAITING_REVIEW = "awaiting_review", "The Agent's reply is a draft that waits for a person's approval."

    # Dealt with, without a Turn of its own
    COMMAND = "command", "It is a chat command."
    QUESTION_ANSWERED = "question_answered", "It answers the Agent's question."
    ANSWER_UNCLEAR = "answer_unclear", "It is not clear which option or question it means."
    QUESTION_CLOSED = "question_closed", "The question was no longer open."
    NOT_ANSWERER = "not_answerer", "The sender may not answer this question."

    # Kept as context
    NOT_ADDRESSED = "not_addressed", "It does not address the Agent."
    NOT_PARTICIPATED = "not_participated", "The Agent has not answered in this topic, so no judge was asked."
    POLICY_SILENT = "policy_silent", "The policy keeps ordinary messages until the Agent reads them."
    POLICY_NEVER = "policy_never", "The policy starts no Turn in this chat."
    POLICY_DECLINED = "policy_declined", "The chat policy's engage() said not to answer."
    JUDGE_DECLINED = "judge_declined", "The judge said not to answer."
    JUDGE_FAILED = "judge_failed", "The judge gave no valid answer in the time allowed."
    SCREENED_OUT = "screened_out", "The chatter screen declined it, so no judge was asked."
    ANSWERED_BY_PERSON = "answered_by_person", "A person answered it."
    ANSWERS_PERSON = "answers_person", "It answers another person's question."
    NOT_IN_KNOWLEDGE = "not_in_knowledge", "The Agent's knowledge has no answer to it."
    HANDED_OVER = "handed_over", "The Agent has handed this conversation over to a person."
    OBSERVATION = "observation", "The platform reported it for context, with no permission to answer."
    LATE_OBSERVATION = "late_observation", "Its text arrived after the wait for it had ended."
    STRANGER = "stranger", "The sender is not a member of this chat."
    BOT_SENDER = "bot_sender", "It is from a bot, and answering bots could start a loop."
    OWN_MESSAGE = "own_message", "It is the Agent's own message."
    OWNER_WROTE = "owner_wrote", "The person on whose behalf the bot acts wrote it."
    AGENT_ARCHIVED = "agent_archived", "The Agent is archived."
    TURN_LIMIT = "turn_limit", "The sender has used up this chat's Turns for the hour."
    UNPROMPTED_LIMIT = "unprompted_limit", "The Agent has used up its unprompted replies here for the hour."
    TOKEN_BUDGET = "token_budget", "The Agent has used up its tokens for the day."
    MONTHLY_BUDGET = "monthly_budget", "The Agent has used up its budget for the month."
    STALE = "stale", "It waited too long to be worth answering."

    # Refused
    SENDER_NOT_ALLOWED = "sender_not_allowed", "The sender is not among the allowed senders."
    SENDER_BLOCKED = "sender_blocked", "The sender is blocked."
    CHAT_NOT_SERVED = "chat_not_served", "No rule with a role serves this chat."
    IGNORED_EVENT = "ignored_event", "The adapter set this event aside."
    RECALLED = "recalled", "It was recalled before it ran."
    SENDER_UNNAMED = "sender_unnamed", "The platform named no sender, so no linked account can run it."
    ACCOUNT_UNLINKED = "account_unlinked", "The sender has no active account to run it as."

    # How it ended
    AGENT_SILENT = "agent_silent", "The Agent read it and chose to say nothing."
    AGENT_IGNORED = "agent_ignored", "The Agent marked it as ignored."
    DRAFT_DISMISSED = "draft_dismissed", "A person dismissed the Agent's draft."
    STOPPED = "stopped", "Its Turn was stopped."
    TURN_FAILED = "turn_failed", "Its Turn failed and needs repair."
    POLICY_FAILED = "policy_failed", "A plugin or the platform kept failing while it was being decided."
    OBSERVATION_MISSING = "observation_missing", "It was authorized, but its text never arrived."

    def sentence(self, detail: str = "") -> str:
        return f"{self.label} {detail}".strip()
