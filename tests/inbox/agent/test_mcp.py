"""MCP over HTTP, against servers made with the `mcp` SDK."""

import base64
from contextlib import ExitStack

import pytest
from mcp.server.mcpserver import MCPServer
from mcp.types import BlobResourceContents, EmbeddedResource, ResourceLink, TextResourceContents
from starlette.responses import Response

from deployments.actions import save_mcp_server
from deployments.models import McpServer
from inbox import doctor
from tests.console.forms import Console, page_of
from tests.fakes.model import call
from tests.fakes.server import LoopbackServer

TOKEN = "library-secret-0123"


def library():
    server = MCPServer("library")

    @server.tool(structured_output=False)
    def read():
        """Read the handbook."""

        def blob(name, kind, data):
            encoded = base64.b64encode(data).decode()
            return EmbeddedResource(resource=BlobResourceContents(uri=name, mime_type=kind, blob=encoded))

        return [
            "Found four.",
            EmbeddedResource(resource=TextResourceContents(uri="docs://hours", text="Open 9 to 5.")),
            blob("docs://menu", "text/csv", "café,3".encode()),
            blob("docs://map", "image/png", b"\x89PNG"),
            ResourceLink(name="Prices", uri="docs://prices"),
        ]

    return server


def needing_the_token(app):
    async def guarded(scope, receive, send):
        refused = scope["type"] == "http" and (b"token", TOKEN.encode()) not in scope["headers"]
        await (Response(status_code=401) if refused else app)(scope, receive, send)

    return guarded


@pytest.fixture(scope="module")
def urls():
    apps = {"mcp": library().streamable_http_app(), "sse": library().sse_app()}
    with ExitStack() as stack:
        yield {
            path: f"{stack.enter_context(LoopbackServer(needing_the_token(app))).url}/{path}"
            for path, app in apps.items()
        }


@pytest.fixture(params=["mcp", "sse"])
def server(request, urls, admin):
    fields = {"name": "lib", "url": urls[request.param], "secrets": {"token": TOKEN}, "needs_approval": False}
    return save_mcp_server(None, fields, actor=admin)


def test_a_result_keeps_its_embedded_resources(server, make_bot, model):
    model.script.append(call("lib_read"))

    bot = make_bot({"tools": ["lib_*"]})
    bot.send("when are you open?")

    assert model.requests[1].last.splitlines() == [
        "The file `map.png` will be posted after your reply.",
        "Found four.",
        *("[docs://hours]", "Open 9 to 5."),
        *("[docs://menu]", "café,3"),
        *("[docs://map]", "(image/png omitted)"),
        "[Prices](docs://prices)",
    ]
    assert bot.received[-1]["files"] == [{"name": "map.png", "media_type": "image/png", "data": "iVBORw=="}]


def test_doctor_says_that_a_program_was_not_found(admin):
    fields = {"name": "lib", "transport": "stdio", "command": ["no-such-program --stdio"]}
    save_mcp_server(None, fields, actor=admin)
    (finding,) = doctor.mcp_servers()
    assert "could not be started: No such file or directory" in finding.text


@pytest.mark.parametrize(
    ("suffix", "token", "level", "text"),
    [("", TOKEN, "ok", "lib_read"), ("", "wrong", "error", "HTTP 401"), ("x", TOKEN, "error", "HTTP 404")],
)
def test_doctor_lists_the_tools_or_gives_the_status(server, admin, suffix, token, level, text):
    save_mcp_server(server, {"url": server.url + suffix, "secrets": {"token": token}}, actor=admin)
    (finding,) = doctor.mcp_servers()
    assert (finding.level, text in finding.text) == (level, True), finding


def test_the_test_button_tries_the_form_and_saves_nothing(server, admin):
    console = Console(admin)
    assert "It offers 1: lib_read." in console.submit(page_of(server), _test="").text
    assert "HTTP 401" in console.submit(page_of(server), secrets="token=wrong", _test="").text
    moved = console.values(page_of(server)) | {"url": server.url + "x", "_test": ""}
    assert "enter this again" in console.post(page_of(server), moved).text
    assert McpServer.objects.get().secrets == {"token": TOKEN}


def test_doctor_names_a_program_that_cannot_start(admin, tmp_path):
    fields = {"name": "lib", "transport": "stdio", "command": [str(tmp_path / "absent")]}
    save_mcp_server(None, fields, actor=admin)
    (finding,) = doctor.mcp_servers()
    assert (finding.level, "No such file" in finding.text) == ("error", True)
