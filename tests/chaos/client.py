"""Calls to AstraBox as a platform or a script makes them: again and again, until one is answered."""

import itertools
import threading
import time
from dataclasses import dataclass

import httpx2

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.2, 1
_PATIENCE_SECONDS = 300


class Closed(Exception):
    """The run is over."""


@dataclass(frozen=True)
class Request:
    started: float
    seconds: float
    status: int | None
    """None when no answer came."""
    route: str = "trigger"


class Client:
    """Takes the web processes in turn. A context manager."""

    def __init__(self, urls, authorization):
        self.requests = []
        self._urls = itertools.cycle(urls)
        headers = {"connection": "close", "authorization": authorization}
        self._http = httpx2.Client(timeout=60, trust_env=False, headers=headers)
        self._closing = threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self._http.close()

    def stop(self):
        """Make every pause raise `Closed`."""
        self._closing.set()

    def pause(self, seconds):
        if self._closing.wait(seconds):
            raise Closed

    def attempt(self, method, route, **options):
        """One request. Returns None if it is to be sent again."""
        started, response = time.monotonic(), None
        try:
            response = self._http.request(method, f"{next(self._urls)}/api/v1/{route}", **options)
        except httpx2.TransportError:
            return None
        finally:
            status = response.status_code if response else None
            self.requests.append(Request(started, time.monotonic() - started, status, route))
        return None if response.is_server_error else response

    def persist(self, attempt):
        """The first result of `attempt()` that is not None."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        pause = _FIRST_PAUSE_SECONDS
        self.pause(0)
        while (result := attempt()) is None:
            assert time.monotonic() < deadline, f"AstraBox gave no answer for {_PATIENCE_SECONDS} s"
            self.pause(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        return result

    def request(self, method, route, **options):
        return self.persist(lambda: self.attempt(method, route, **options))

    def json(self, method, route, **options):
        response = self.request(method, route, **options)
        assert response.is_success, f"{method} {route}: {response.text}"
        return response.json()

    def trigger(self, route, secret, payload, headers=None):
        headers = {"authorization": f"Bearer {secret}", **(headers or {})}
        return self.json("POST", f"{route}/trigger", json=payload, headers=headers)

    def results(self, route, **query):
        """Every row of a list, across its pages, oldest first."""
        page = self.json("GET", route, params={"limit": 500, **query})
        rows = page["results"]
        while page["next"]:
            page = self.json("GET", route, params=httpx2.URL(page["next"]).params)
            rows += page["results"]
        return rows[::-1]
