"""How the console looks: django-unfold's settings."""

from typing import Any

_INDIGO = {
    "50": "#eef2ff",
    "100": "#e0e7ff",
    "200": "#c7d2fe",
    "300": "#a5b4fc",
    "400": "#818cf8",
    "500": "#818cf8",
    "600": "#4f46e5",
    "700": "#4338ca",
    "800": "#3730a3",
    "900": "#312e81",
    "950": "#1e1b4b",
}

UNFOLD: dict[str, Any] = {
    "SITE_TITLE": "AstraBox",
    "SITE_HEADER": "AstraBox",
    "SITE_URL": None,
    "SITE_ICON": "/static/console/icon.svg",
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": "/static/console/icon.svg"}],
    "SHOW_HISTORY": False,
    "BORDER_RADIUS": "8px",
    "COLORS": {"primary": _INDIGO},
    "SIDEBAR": {"navigation": "astrabox.console.navigation.sidebar"},
    "DASHBOARD_CALLBACK": "channels_app.console.overview.page.dashboard",
    "LOGIN": {"form": "deployments.users.logins.ThrottledLoginForm"},
    "STYLES": ["/static/console/base.css"],
    "SCRIPTS": ["/static/console/forms.js"],
}
