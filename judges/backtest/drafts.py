"""Where a draft is written: in the Deployment's own fields, or in one of its access rules."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from astrabox.seams.chat_policy import ChatRule
from deployments.access import JUDGED_POLICIES, canonical_policy, fold
from deployments.actions.records import refuse
from deployments.frame import data_tiers
from deployments.models import Deployment
from judges.backtest.history import Line

OWN_FIELDS = "deployment"
"""The name of the tier below every rule."""


def draft_changes(
    deployment: Deployment,
    *,
    rule: str = "",
    policy: str | None = None,
    instruction: str | None = None,
    wait: float | None = None,
    require_sources: bool | None = None,
) -> dict[str, Any]:
    """Return the changes that save a draft. `rule` is `default`, `dm` or `chats.<chat>`."""
    given = {
        "engage": canonical_policy(policy) if policy else None,
        "response_instruction": instruction,
        "wait_for_people_seconds": wait,
        "require_sources": require_sources,
    }
    draft = {name: value for name, value in given.items() if value is not None}
    if rule:
        return {"access": _access_with(deployment, rule, draft), "access_mode": deployment.access_mode}
    return {"attention_policy": draft.pop("engage", deployment.attention_policy), **draft}


def _access_with(deployment: Deployment, rule: str, draft: Mapping[str, Any]) -> dict[str, Any]:
    """Write only what differs into the rule, so that it goes on inheriting the rest."""
    keys = next((keys for keys, _ in deployment.rules.tiers() if ".".join(keys) == rule), None)
    if keys is None:
        raise refuse("rule", f"There is no rule {rule!r}. Name default, dm or chats.<chat>.")
    access, now = copy.deepcopy(deployment.access), settings_at(deployment, rule)
    written = reduce(dict.__getitem__, keys, access)
    if draft.get("response_instruction") == "" or draft.get("engage", now.engage) not in JUDGED_POLICIES:
        written.pop("response_instruction", None)
    written |= {name: value for name, value in draft.items() if value != "" and _differs(value, now, name)}
    return access


def settings_at(deployment: Deployment, rule: str) -> ChatRule:
    """What holds at a rule, with all that it inherits. Without `rule`, the Deployment's own settings."""
    tiers = data_tiers(deployment, rule.removeprefix("chats."), direct=rule == "dm")
    last = [name for name, _ in tiers].index(rule or OWN_FIELDS)
    return fold(tiers[: last + 1])[0]


def rules_overriding(draft: Deployment, rule: str, lines: Sequence[Line]) -> dict[str, int]:
    """Count the lines that are decided with other settings than the draft's, by the tier that sets those."""
    wanted, counts = settings_at(draft, rule), Counter[str]()
    names = ["engage", "wait_for_people_seconds", "require_sources"]
    names += ["response_instruction"] * (wanted.engage in JUDGED_POLICIES)
    for (chat, direct), count in Counter((line.facts.chat, line.facts.direct) for line in lines).items():
        actual, origins = fold(data_tiers(draft, chat, direct=direct))
        differing = [name for name in names if _differs(getattr(wanted, name), actual, name)]
        if differing:
            counts[origins.get(differing[0], OWN_FIELDS)] += count
    return dict(counts.most_common())


def _differs(value: object, rule: ChatRule, name: str) -> bool:
    return (value or None) != (getattr(rule, name) or None)
