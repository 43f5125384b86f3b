"""Every change to the configuration. The API, the console and imports all go through these.

Each takes the changed fields as a mapping and the `actor` (None for the command line), refuses
with an `APIError` whose `fields` name the causes, and commits the change with its audit entry.
"""

from deployments.actions.accounts import change_account_link, link_account
from deployments.actions.agents import (
    checked_mcp_server,
    checked_model_endpoint,
    delete_model_endpoint,
    save_agent,
    save_mcp_server,
    save_model_endpoint,
    save_team,
)
from deployments.actions.deployments import rotate_secret, save_deployment
from deployments.actions.knowledge import (
    delete_document,
    delete_knowledge_base,
    save_knowledge_base,
    sync_knowledge_base,
    upload_documents,
)
from deployments.actions.records import audit, delete_configured
from deployments.actions.roles import delete_feature_context, delete_role, save_feature_context, save_role
from deployments.actions.users import create_token, delete_user, revoke_token, save_user

__all__ = [
    "audit",
    "change_account_link",
    "checked_mcp_server",
    "checked_model_endpoint",
    "create_token",
    "delete_configured",
    "delete_document",
    "delete_feature_context",
    "delete_knowledge_base",
    "delete_model_endpoint",
    "delete_role",
    "delete_user",
    "link_account",
    "revoke_token",
    "rotate_secret",
    "save_agent",
    "save_deployment",
    "save_feature_context",
    "save_knowledge_base",
    "save_mcp_server",
    "save_model_endpoint",
    "save_role",
    "save_team",
    "save_user",
    "sync_knowledge_base",
    "upload_documents",
]
