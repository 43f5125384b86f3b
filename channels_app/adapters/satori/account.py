"""Checks the platform accounts, called logins, that a gateway offers."""

from astrabox.seams.channel import Binding, ChannelDiagnosis
from channels_app.adapters.satori.api import Gateway
from channels_app.adapters.satori.connection import open_connection
from channels_app.adapters.satori.payloads import Login


async def check_login(gateway: Gateway, chosen: str | None) -> None:
    """Connect to the gateway, and raise a ValueError if it lacks the chosen login."""
    logins = await logins_of(gateway)
    names = [login.name for login in logins if login.name]
    if chosen not in (None, *names):
        raise ValueError(f"login is not on this gateway, whose logins are: {', '.join(names) or 'none'}")


async def diagnose(binding: Binding) -> ChannelDiagnosis:
    config = binding["channel_config"]
    logins = await logins_of(Gateway.of(binding))
    served = [login for login in logins if config.get("login") in (None, login.name)]
    problems = [] if served else ["The gateway has no login to serve. Add the bot's account to it."]
    for login in served:
        name = login.name or login.platform or "without a name"
        if not login.is_online:
            problems.append(f"The gateway's login {name} is not online. Sign it in on the gateway.")
        elif config.get("streaming") and not login.can_edit:
            problems.append(f"The login {name} cannot edit messages. Turn streaming off.")
    return ChannelDiagnosis(problems=tuple(problems))


async def logins_of(gateway: Gateway) -> list[Login]:
    # Asked on the event stream, because not every gateway checks the token of an HTTP call.
    async with open_connection(gateway) as connection:
        return connection.meta.logins
