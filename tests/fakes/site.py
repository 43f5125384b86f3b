"""A web site for the crawler."""

from starlette.responses import HTMLResponse, Response

from tests.fakes.server import LoopbackServer


def page(title, text="", *links):
    """A page with a menu of `links` and a footer around its text."""
    menu = "".join(f'<a href="{link}">Menu entry</a>' for link in links)
    body = f"<nav>{menu}</nav><h1>{title}</h1><p>{text}</p><footer>Copyright notice</footer>"
    return HTMLResponse(f"<!doctype html><title>{title} - Example</title>{body}")


class FakeSite(LoopbackServer):
    """`pages` maps a path to a Starlette response, or to a list of them in turn. `requests` lists paths."""

    def __init__(self):
        super().__init__(self)
        self.reset()

    def reset(self):
        self.pages, self.requests, self.is_down = {}, [], False

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        self.requests.append(scope["path"])
        response = Response(status_code=503) if self.is_down else self.pages.get(scope["path"])
        if isinstance(response, list):
            response = response.pop(0)
        await (response or Response(status_code=404))(scope, receive, send)
