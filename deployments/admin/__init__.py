"""The console's pages for what administrators configure. Every write goes through `deployments.actions`."""

from deployments.admin import agents, audit, knowledge, links, roles, users  # noqa: F401  (they register pages)
