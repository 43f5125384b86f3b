"""The rules for saving a policy, its instruction and the access rules. They hold at every tier."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

from astrabox.common import limits
from astrabox.common.payloads import invalid
from astrabox.common.utils.errors import APIError
from deployments.access import JUDGED_POLICIES, Access, canonical_policy, shape_problems
from deployments.actions.records import Draft, refuse
from deployments.cache import Configuration
from deployments.model_choice import judge_available
from deployments.models import DEFAULT_ROLE, Deployment, ExecutionMode, FeatureContext, Policy, Role


@dataclass(frozen=True)
class _Tier:
    keys: tuple[str, ...]
    """Where it is in `access`; empty for the Deployment's own fields."""
    policy: str
    """Its own, or the one it inherits."""
    instruction: str

    def path(self, field: str) -> str:
        if not self.keys:
            return "attention_policy" if field == "engage" else field
        return ".".join(("access", *self.keys, field))


def settle(draft: Draft[Deployment], changes: Mapping[str, Any]) -> None:
    """Refuse what cannot work, and clear each instruction whose policy no longer asks a judge."""
    row = draft.row
    if problems := shape_problems(row.access):
        raise invalid({f"access.{path}".rstrip("."): found for path, found in problems.items()})
    if draft.touches("access"):
        _check_names(Access.parse(row.access))
    for tier in list(_tiers(row)):
        if len(tier.instruction) > limits.INSTRUCTION_CHARS:
            raise refuse(tier.path("response_instruction"), f"At most {limits.INSTRUCTION_CHARS} characters.")
        if tier.policy == Policy.DIGEST and row.execution_mode == ExecutionMode.LINKED:
            raise refuse(
                tier.path("engage"), "A digest has many senders, so it cannot run as a linked account."
            )
        if tier.instruction and tier.policy not in JUDGED_POLICIES:
            _refuse_or_clear(row, tier, given=("access" if tier.keys else "response_instruction") in changes)
    _require_judge(draft, changes)


def with_draft_policy(deployment: Deployment, changes: Mapping[str, Any]) -> Deployment:
    """Return an unsaved copy with these changes applied. Raises the same errors as saving would."""
    draft = Draft(deployment, changes)
    draft.check_fields()
    settle(draft, changes)
    vars(draft.row).pop("rules", None)  # The copy brought the original's parsed rules along.
    return draft.row


def _tiers(row: Deployment) -> Iterator[_Tier]:
    yield _Tier((), row.attention_policy, row.response_instruction)
    access = Access.parse(row.access)
    inherited = (access.default and access.default.engage) or row.attention_policy
    for keys, rule in access.tiers():
        yield _Tier(keys, canonical_policy(rule.engage or inherited), rule.response_instruction or "")


def _refuse_or_clear(row: Deployment, tier: _Tier, *, given: bool) -> None:
    if given:
        problem = f"It applies only to participated and proactive, and the policy here is {tier.policy}."
        raise refuse(tier.path("response_instruction"), problem)
    if tier.keys:
        row.access = copy.deepcopy(row.access)
        del reduce(dict.__getitem__, tier.keys, row.access)["response_instruction"]
    else:
        row.response_instruction = ""


def _require_judge(draft: Draft[Deployment], changes: Mapping[str, Any]) -> None:
    """Refuse a judged policy when there is no judge.

    Other edits still save, so that a Deployment can be paused when its judge is gone.
    """
    if (
        not draft.touches("attention_policy", "response_instruction", "access")
        and "attention_policy" not in changes
    ):
        return
    judged = next((tier for tier in _tiers(draft.row) if tier.policy in JUDGED_POLICIES), None)
    if judged and not judge_available(Configuration()):
        problem = f"The policy {judged.policy} needs a judge. Connect a model, or install a judge plugin."
        raise APIError(
            "CHANNEL_RESPONSE_JUDGE_UNAVAILABLE", problem, 409, fields={judged.path("engage"): [problem]}
        )


def _check_names(access: Access) -> None:
    roles = {DEFAULT_ROLE, *Role.objects.values_list("name", flat=True)}
    contexts = set(FeatureContext.objects.values_list("name", flat=True))
    for keys, rule in access.tiers():
        path = ".".join(("access", *keys))
        if rule.role is not None and rule.role not in roles:
            raise refuse(
                f"{path}.role", f"No role is named {rule.role!r}. There are: {', '.join(sorted(roles))}."
            )
        if unknown := sorted(set(rule.pins or ()) - contexts):
            raise refuse(f"{path}.pins", f"There is no feature context named {', '.join(unknown)}.")
