"""Checks that every channel adapter should pass. See docs/adapters.md.

Subclass `ChannelProviderContractSuite` in a pytest module. No Django project or pytest plugin is needed.
"""

import asyncio
import inspect
import json
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, Literal

import pytest

from astrabox.common import limits
from astrabox.common.utils.errors import APIError
from astrabox.seams import SEAMS_API_VERSION
from astrabox.seams.channel import Binding, ChannelInbound, ChannelProvider, ChannelRoute, File
from astrabox.seams.channel.checks import implements, provider_problems

__all__ = ["ChannelProviderContractSuite", "SampleRequest", "SampleRoom"]

# The keyword arguments that core calls each method with.
_SYNC_METHODS = {
    "check_secret": ("secret", "generated", "config"),
    "setup_aids": ("binding",),
    "verify_and_resolve": ("headers", "raw_body", "binding"),
    "uses_source": ("config",),
    "open_source": ("binding",),
    "split_text": ("text", "config"),
    "streams": ("config",),
}
_ASYNC_METHODS = {
    "validate_configuration": ("config", "credentials"),
    "activate": ("binding",),
    "diagnose": ("binding",),
    "forward_callback": ("deployment_id", "method", "path", "query", "headers", "raw_body"),
    "fetch_attachment": ("binding", "attachment", "max_bytes"),
    "member_status": ("binding", "room", "participant"),
    "reach_room": ("room_id", "binding"),
    "deliver_outbound": ("reply_context", "text", "binding"),
    "deliver_file": ("reply_context", "file", "binding"),
    "open_delivery": ("reply_context", "prior_aliases", "binding"),
    "show_typing": ("reply_context", "binding"),
}
_BINDING_DEFAULTS: Binding = {
    "deployment_id": "1",
    "agent_id": "1",
    "channel_config": {},
    "secret": "",
    "attention_policy": "mentions",
    "source_cursor": None,
    "trigger_url": "https://astrabox.example/api/v1/deployments/1/trigger",
    "callback_url": None,
}
_ANOTHER_SECRET = "whsec_" + "A1b2" * 8


@dataclass(frozen=True)
class SampleRequest:
    """An authentic request to the trigger route, and the Deployment that it is meant for.

    `binding` needs only the keys that matter, usually `secret` and `channel_config`. Its
    `channel_credentials` are withheld from the adapter, as in core, and looked for in what it returns.
    """

    headers: Mapping[str, str]
    raw_body: bytes
    binding: Binding = field(default_factory=dict)
    proof: Literal["signature", "token"] = "signature"
    """`token` where the platform sends the secret in a header and does not sign the body."""


@dataclass(frozen=True)
class SampleRoom:
    """A room that the bot may post in, and the Deployment that reaches it."""

    room_id: str
    binding: Binding = field(default_factory=dict)
    kind: Literal["dm", "group"] = "group"
    shared_scope: str | None = None
    """With `kind`, what a message from this room reports."""
    posted: Callable[[], Sequence[str]] | None = None
    """Reads the room's texts from the platform. Given this, a message is really posted."""
    uploaded: Callable[[], Sequence[tuple[str, bytes]]] | None = None
    """Reads the name and content of the room's files. Given this, a file is really uploaded."""


class ChannelProviderContractSuite:
    """The checks that an adapter should pass. Structure checks need only `make_provider`, and
    `sample_requests` turns on the behaviour checks.

    An adapter with a source and no samples is taken to be source-only, and must refuse the trigger.
    """

    def make_provider(self) -> ChannelProvider:
        raise NotImplementedError("Return a new instance of the adapter from make_provider().")

    def sample_requests(self) -> Sequence[SampleRequest]:
        """Requests as the platform sends them. Called for each check, so a signature can be fresh."""
        return ()

    def sample_rooms(self) -> Sequence[SampleRoom]:
        """Rooms for `reach_room`, in which nobody needs to have spoken."""
        return ()

    # Structure

    def test_it_is_a_provider_for_this_seam_version(self) -> None:
        provider = self.make_provider()
        assert isinstance(provider, ChannelProvider), "it does not extend ChannelProvider"
        assert provider.seams_api_version == SEAMS_API_VERSION, (
            f"it was written for seam version {provider.seams_api_version}, not {SEAMS_API_VERSION}"
        )

    def test_start_up_would_register_it(self) -> None:
        problems = provider_problems(self.make_provider())
        assert not problems, "; ".join(problems)

    def test_its_methods_can_be_called_as_core_calls_them(self) -> None:
        problems = list(_signature_problems(self.make_provider()))
        assert not problems, "; ".join(problems)

    def test_its_setup_form_can_be_drawn(self) -> None:
        descriptor = self.make_provider().describe()
        assert descriptor.label.strip(), "its descriptor has no label"
        for entry in (*descriptor.config_fields, *descriptor.credential_fields):
            assert entry.label.strip(), f"{entry.key} has no label"
            assert (entry.kind == "select") == bool(entry.options), f"{entry.key}: options go with a select"
            if entry.default is not None:
                entry.clean(entry.default)

    def test_missing_required_values_are_refused(self) -> None:
        provider = self.make_provider()
        descriptor = provider.describe()
        for normalize, fields in (
            (provider.normalize_config, descriptor.config_fields),
            (provider.normalize_credentials, descriptor.credential_fields),
        ):
            if any(entry.required and entry.default is None and not entry.derived for entry in fields):
                with pytest.raises(ValueError, match=r"\S"):
                    normalize({})

    # Behaviour

    def test_keys_are_stable_and_fit_for_storage(self) -> None:
        for sample in self._samples():
            keys = _keys(self._resolve(sample))
            assert keys == _keys(self._resolve(sample)), f"a redelivery has other keys than {keys}"
            for name, key in keys.items():
                fit = key is None or (isinstance(key, str) and 0 < len(key) <= limits.KEY_CHARS)
                assert fit, f"{name} must be None or text of 1 to {limits.KEY_CHARS} characters: {key!r}"

    def test_what_is_stored_is_json_and_holds_no_secret(self) -> None:
        for sample in self._samples():
            inbound = self._resolve(sample)
            routes = [dict(inbound.reply_context or {}), dict(inbound.private_reply_context or {})]
            stored = json.dumps([routes, [attachment.src for attachment in inbound.attachments]])
            _assert_no_secret(stored, sample.binding, "a reply_context or in an attachment's src")

    def test_a_request_without_proof_is_refused(self) -> None:
        for sample in self._samples():
            self._assert_refused(replace(sample, headers={}), "a request with no headers")

    def test_a_forged_request_is_refused(self) -> None:
        for sample in self._samples():
            if sample.proof == "signature":
                self._assert_refused(replace(sample, raw_body=sample.raw_body + b" "), "a tampered body")
            if sample.proof == "token" or self.make_provider().uses_trigger_secret:
                binding = {**sample.binding, "secret": _ANOTHER_SECRET}
                self._assert_refused(replace(sample, binding=binding), "a request made with another secret")

    def test_a_source_only_adapter_refuses_the_trigger(self) -> None:
        if self.sample_requests() or not self.make_provider().supports_source:
            pytest.skip("The adapter receives on the trigger route.")
        for raw_body in (b"", b"{}", b'{"text": "hello"}'):
            request = SampleRequest({}, raw_body, {"secret": _ANOTHER_SECRET})
            self._assert_refused(request, "an unauthenticated request", statuses=range(400, 500))

    def test_a_room_is_reached_by_its_id_alone(self) -> None:
        if not (samples := self.sample_rooms()):
            pytest.skip("sample_rooms() gives no room.")
        assert implements(self.make_provider(), "reach_room"), "it does not implement reach_room()"
        for sample in samples:
            asyncio.run(self._check_room(sample))

    def test_a_file_arrives_whole_under_its_name(self) -> None:
        if not (samples := [sample for sample in self.sample_rooms() if sample.uploaded]):
            pytest.skip("sample_rooms() gives no room with `uploaded`.")
        assert implements(self.make_provider(), "deliver_file"), "it does not implement deliver_file()"
        for sample in samples:
            asyncio.run(self._check_upload(sample))

    async def _check_upload(self, sample: SampleRoom) -> None:
        assert sample.uploaded
        provider, file = (
            self.make_provider(),
            File("Übersicht 1 & 2.pdf", bytes(range(256)), "application/pdf"),
        )
        binding = {**_BINDING_DEFAULTS, "channel_credentials": {}, **sample.binding}
        route = await provider.reach_room(room_id=sample.room_id, binding=MappingProxyType(binding))
        binding |= _delivery_keys(sample)
        for _ in range(2 if provider.idempotency_seconds else 1):
            await provider.deliver_file(
                reply_context=route.reply_context, file=file, binding=MappingProxyType(binding)
            )
        arrived = list(sample.uploaded()).count((file.name, file.data))
        assert arrived, "the file did not reach the room with its name and content"
        assert arrived == 1, "it sets idempotency_seconds, but a repeated file was posted twice"

    async def _check_room(self, sample: SampleRoom) -> None:
        provider = self.make_provider()
        binding = {**_BINDING_DEFAULTS, "channel_credentials": {}, **sample.binding}
        route = await provider.reach_room(room_id=sample.room_id, binding=MappingProxyType(binding))
        assert isinstance(route, ChannelRoute), "reach_room() must return a ChannelRoute"
        found = (route.room.id, route.room.kind, route.shared_scope)
        assert found == (sample.room_id, sample.kind, sample.shared_scope), (
            f"it reports {found}, so posts would be kept apart from the room's own messages"
        )
        stored = json.dumps(dict(route.reply_context))
        _assert_no_secret(stored, sample.binding, "the route's reply_context")
        if sample.posted:
            binding |= _delivery_keys(sample)
            await provider.deliver_outbound(
                reply_context=json.loads(stored), text="Good morning", binding=MappingProxyType(binding)
            )
            assert "Good morning" in sample.posted(), "a message sent by the route did not reach the room"

    def _samples(self) -> Sequence[SampleRequest]:
        samples = self.sample_requests()
        if not samples:
            pytest.skip("sample_requests() gives no request to the trigger route.")
        return samples

    def _resolve(self, sample: SampleRequest) -> ChannelInbound:
        provider = self.make_provider()
        binding = {**_BINDING_DEFAULTS, "scene": f"channel:{provider.name}", **sample.binding}
        binding.pop("channel_credentials", None)
        headers = {name.lower(): value for name, value in sample.headers.items()}
        inbound = provider.verify_and_resolve(
            headers=headers, raw_body=sample.raw_body, binding=MappingProxyType(binding)
        )
        assert isinstance(inbound, ChannelInbound), "verify_and_resolve() must return a ChannelInbound"
        return inbound

    def _assert_refused(self, sample: SampleRequest, what: str, statuses: Sequence[int] = (401,)) -> None:
        try:
            self._resolve(sample)
        except APIError as error:
            status = error.status_code
        else:
            raise AssertionError(f"{what} was accepted")
        assert status in statuses, f"{what} was refused with {status}, not {statuses[0]}"


def _delivery_keys(sample: SampleRoom) -> dict[str, Any]:
    return {
        "delivery_key": str(uuid.uuid4()),
        "delivery_kind": "reply",
        "delivery_part": 0,
        "conversation_key": sample.room_id,
    }


def _assert_no_secret(stored: str, binding: Binding, where: str) -> None:
    secrets = {"secret": binding.get("secret"), **binding.get("channel_credentials", {})}
    for name, secret in secrets.items():
        leaked = secret and json.dumps(str(secret))[1:-1] in stored
        assert not leaked, f"{name} is in {where}"


def _signature_problems(provider: ChannelProvider) -> Iterator[str]:
    for name, arguments in (_SYNC_METHODS | _ASYNC_METHODS).items():
        if not implements(provider, name):
            continue
        method = getattr(provider, name)
        if inspect.iscoroutinefunction(method) != (name in _ASYNC_METHODS):
            yield f"{name}() must {'' if name in _ASYNC_METHODS else 'not '}be a coroutine function"
        try:
            inspect.signature(method).bind(**dict.fromkeys(arguments))
        except TypeError:
            yield f"{name}() must take the keyword arguments {', '.join(arguments)}"


def _keys(inbound: ChannelInbound) -> dict[str, Any]:
    names = ("dedup_key", "conversation_key", "reference", "participant")
    return {name: getattr(inbound, name) for name in names}
