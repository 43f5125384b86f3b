from deployments.models.agents import Agent, McpServer, ModelEndpoint, Team
from deployments.models.answers import SavedAnswer
from deployments.models.audit import AuditEntry
from deployments.models.base import Configured, Installation
from deployments.models.deployments import (
    POLICY_NAMES,
    AccessMode,
    AccountLink,
    Deployment,
    ExecutionMode,
    Policy,
)
from deployments.models.forms import SentForm
from deployments.models.knowledge import Document, KnowledgeBase, Passage
from deployments.models.logins import LoginAttempt
from deployments.models.roles import DEFAULT_ROLE, FeatureContext, Role

__all__ = [
    "DEFAULT_ROLE",
    "POLICY_NAMES",
    "AccessMode",
    "AccountLink",
    "Agent",
    "AuditEntry",
    "Configured",
    "Deployment",
    "Document",
    "ExecutionMode",
    "FeatureContext",
    "Installation",
    "KnowledgeBase",
    "LoginAttempt",
    "McpServer",
    "ModelEndpoint",
    "Passage",
    "Policy",
    "Role",
    "SavedAnswer",
    "SentForm",
    "Team",
]
