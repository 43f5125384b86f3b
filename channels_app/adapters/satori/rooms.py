"""Finds the way into a channel from its ID alone."""

from astrabox.seams.channel import ChannelRoom, ChannelRoute
from channels_app.adapters.satori import account
from channels_app.adapters.satori.api import Gateway, GatewayFaultError, RefusedError
from channels_app.adapters.satori.keys import Route
from channels_app.adapters.satori.payloads import Channel


async def reach(gateway: Gateway, room_id: str, only_login: str | None) -> ChannelRoute:
    platform, _, channel_id = room_id.partition(":chat:")
    if not (platform and channel_id):
        raise ValueError("a Satori channel is written PLATFORM:chat:ID, such as qq:chat:20002")
    served = [login for login in await account.logins_of(gateway) if only_login in (None, login.name)]
    routes = [
        Route(platform, login.user.id, channel_id, can_edit=login.can_edit)
        for login in served
        if login.user and login.platform == platform
    ]
    if not routes:
        raise ValueError(f"the Deployment serves no {platform} login")
    if len(routes) > 1:
        raise ValueError(f"the gateway has several {platform} logins; choose one in the Deployment's login")
    channel = await _channel(gateway, routes[0])
    room = ChannelRoom(room_id, "dm" if channel.is_direct else "group", channel.name, channel_id)
    return ChannelRoute(room, routes[0].as_context())


async def _channel(gateway: Gateway, route: Route) -> Channel:
    """Look the channel up. Not every platform has `channel.get`, so one that is unknown counts as a group."""
    asked = {"channel_id": route.channel_id}
    try:
        answer = await gateway.call("channel.get", asked, platform=route.platform, self_id=route.self_id)
        return Channel.model_validate_json(answer.content)
    except (RefusedError, GatewayFaultError, ValueError):
        return Channel(id=route.channel_id)
