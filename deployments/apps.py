from django.apps import AppConfig


class DeploymentsConfig(AppConfig):
    name = "deployments"

    def ready(self) -> None:
        from deployments import cache, first_start, permissions  # noqa: F401  (they connect signals)
