from django.apps import AppConfig


class DeploymentsConfig(AppConfig):
    name = "deployments"

    def ready(self) -> None:
        # These connect signals and declare background work.
        from deployments import cache, first_start, tasks  # noqa: F401
        from deployments.users import permissions  # noqa: F401
