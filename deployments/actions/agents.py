import re
from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from astrabox import plugins
from astrabox.common.utils.errors import APIError
from astrabox.db.locks import serialised
from deployments.actions.knowledge import checked_base_ids
from deployments.actions.records import Draft, audit, check_url, delete_configured, refuse
from deployments.cache import Configuration
from deployments.model_choice import default_model
from deployments.models import Agent, McpServer, ModelEndpoint, Team

_ENTER_AGAIN = "The address changed, so enter this again. A saved secret is never sent to a new host."
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OUR_HEADER = re.compile(r"host|content-(length|type)|transfer-encoding|webhook-.*", re.IGNORECASE)


@transaction.atomic
def save_agent(agent: Agent | None, changes: Mapping[str, Any], *, actor: User | None) -> Agent:
    """Create or edit an Agent. `team` may be a Team, or a name, which makes the Team if there is none."""
    changes = dict(changes)
    if isinstance(name := changes.get("team"), str):
        changes["team"] = _team_named(name, actor) if name else None
    draft = Draft(agent or Agent(owner=actor), changes)
    if "owner" in draft.changed and actor and not actor.has_perm("deployments.change_execution_mode"):
        raise APIError("PERMISSION_DENIED", "Only an administrator may change an Agent's owner.", 403)
    if "runtime" in draft.changed and not draft.is_new:
        draft.row.follows_default_model = False
        draft.row.runtime_config = changes.get("runtime_config", {})
    draft.check_fields()
    if draft.touches("knowledge"):
        draft.row.knowledge = checked_base_ids(draft.row.knowledge)
    if draft.touches("runtime", "runtime_config"):
        draft.row.runtime_config = _runtime_config(draft.row)
    if "headers" in changes:
        draft.row.headers = _checked_headers(draft.row.headers or {}) or None
    elif draft.row.headers and _address(draft.row) != _address(draft.original):
        if _address(draft.row):
            raise refuse("headers", _ENTER_AGAIN)
        draft.row.headers = None
    return draft.commit(actor)


def _address(agent: Agent) -> object:
    return agent.runtime_config.get("url")


def _checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Refuse what cannot be sent. No message quotes a faulty name or a value, as either may be the secret."""
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise refuse(
                "headers", "A header's name may have letters, digits and dashes, but no spaces or colons."
            )
        if _OUR_HEADER.fullmatch(name):
            raise refuse("headers", f"AstraBox sets {name} itself.")
        if not (value.isascii() and value.strip().isprintable()):
            raise refuse("headers", f"The value of {name} must be one line of ASCII.")
    return {name: value.strip() for name, value in headers.items()}


def _team_named(name: str, actor: User | None) -> Team:
    team, is_new = Team.objects.get_or_create(name=name)
    if is_new:
        audit(actor, "created", team, name=name)
    return team


def save_team(team: Team | None, changes: Mapping[str, Any], *, actor: User | None) -> Team:
    draft = Draft(team or Team(), changes)
    draft.check_fields()
    return draft.commit(actor)


def _runtime_config(agent: Agent) -> dict[str, Any]:
    runtime = plugins.runtimes.installed.get(agent.runtime)
    if runtime is None:
        raise refuse("runtime", f"Choose one of: {', '.join(plugins.runtimes.installed)}.")
    if not isinstance(agent.runtime_config, dict):
        raise refuse("runtime_config", "Give a JSON object.")
    try:
        return runtime.normalize_config(agent.runtime_config)
    except ValueError as error:
        raise refuse("runtime_config", str(error)) from None


def checked_model_endpoint(endpoint: ModelEndpoint | None, changes: Mapping[str, Any]) -> ModelEndpoint:
    """Return the model as it would be saved, without saving it, so that it can be tried first."""
    return _model_draft(endpoint, changes).row


def _model_draft(endpoint: ModelEndpoint | None, changes: Mapping[str, Any]) -> Draft[ModelEndpoint]:
    draft = Draft(endpoint or ModelEndpoint(), changes)
    draft.check_fields()
    if draft.row.base_url:
        check_url("base_url", draft.row.base_url)
    elif not settings.MODEL_PROVIDER_URLS[draft.row.provider]:
        raise refuse("base_url", "This provider has no default address. Enter your own resource's URL.")
    _require_no_cycle(draft.row)
    if draft.touches("base_url", "provider") and draft.original.api_key and "api_key" not in changes:
        raise refuse("api_key", _ENTER_AGAIN)
    return draft


def _require_no_cycle(endpoint: ModelEndpoint) -> None:
    names, following = [endpoint.name], endpoint.fallback_id
    while following is not None:
        if following == endpoint.pk:
            circle = " → ".join([*names, endpoint.name])
            raise refuse("fallback", f"The fallbacks would form a cycle: {circle}.")
        name, following = ModelEndpoint.objects.values_list("name", "fallback").get(pk=following)
        names.append(name)


@serialised("models")  # Two saves at once could each add half of a cycle.
def save_model_endpoint(
    endpoint: ModelEndpoint | None, changes: Mapping[str, Any], *, actor: User | None
) -> ModelEndpoint:
    draft = _model_draft(endpoint, changes)
    if draft.row.is_default:
        for former in ModelEndpoint.objects.exclude(pk=draft.row.pk).filter(is_default=True):
            Draft(former, {"is_default": False}).commit(actor)
    saved = draft.commit(actor)
    follow_default_model(actor)
    return saved


@transaction.atomic
def delete_model_endpoint(endpoint: ModelEndpoint, *, actor: User | None) -> None:
    delete_configured(endpoint, actor=actor)
    follow_default_model(actor)


def follow_default_model(actor: User | None = None) -> None:
    runtime = "model" if default_model(Configuration()) else "faq"
    for agent in Agent.objects.filter(follows_default_model=True).exclude(runtime=runtime):
        Draft(agent, {"runtime": runtime, "runtime_config": {}}).commit(actor)


def checked_mcp_server(
    server: McpServer | None, changes: Mapping[str, Any], *, actor: User | None
) -> McpServer:
    """Return the server as it would be saved, without saving it, so that it can be tried first."""
    return _server_draft(server, changes, actor).row


def save_mcp_server(server: McpServer | None, changes: Mapping[str, Any], *, actor: User | None) -> McpServer:
    return _server_draft(server, changes, actor).commit(actor)


def _server_draft(
    server: McpServer | None, changes: Mapping[str, Any], actor: User | None
) -> Draft[McpServer]:
    if actor and not actor.is_superuser:
        raise APIError(
            "PERMISSION_DENIED", "Only a superuser may configure MCP servers: they run programs.", 403
        )
    draft = Draft(server or McpServer(), changes)
    draft.check_fields()
    row = draft.row
    if row.transport == McpServer.Transport.HTTP:
        check_url("url", row.url)
    elif not row.command:
        raise refuse("command", "Name the program to run.")
    if not isinstance(row.secrets, dict) or not all(isinstance(value, str) for value in row.secrets.values()):
        raise refuse("secrets", "Give a JSON object whose values are texts.")
    if draft.touches("transport", "url", "command") and draft.original.secrets and "secrets" not in changes:
        raise refuse("secrets", _ENTER_AGAIN)
    return draft
