import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from http.client import HTTPResponse
from typing import TYPE_CHECKING, Any, cast
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import HTTPRedirectHandler, Request, build_opener

if TYPE_CHECKING:
    from .api import Problem

_Values = Mapping[str, object]


def loads(text: bytes) -> Any:
    """Decode JSON without rounding any number."""
    return json.loads(text, parse_float=Decimal)


class ApiError(Exception):
    """The API's refusal, or a proxy's, which has no `problem`. `retry_after` comes with 429 and 503."""

    def __init__(self, status: int, problem: "Problem | None", retry_after: str | None) -> None:
        super().__init__(f"{status}: {problem['detail']}" if problem else f"the answer was {status}")
        self.status, self.problem, self.retry_after = status, problem, retry_after


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would carry the key elsewhere."""

    def redirect_request(self, *_: object) -> None:
        return None


class Transport:
    def __init__(self, url: str, key: str, timeout: float = 60) -> None:
        """`url` is the API's address, and `timeout` the seconds that a request may wait for the server."""
        # Neither is quoted: they may have been swapped.
        if not re.fullmatch(r"https?://[^?#]+", url.strip(), re.IGNORECASE):
            raise ValueError("url must be like https://chainbell.example.com")
        if not re.fullmatch(r"[!-~]+", key.strip()):
            raise ValueError("key is empty, or is not a key")
        self._url, self._key, self._timeout = url.strip().rstrip("/").removesuffix("/v1"), key.strip(), timeout
        self._opener = build_opener(_NoRedirects)

    def _open(
        self, method: str, route: str, path: _Values, query: _Values, headers: _Values, body: object = None
    ) -> HTTPResponse:
        for name, value in path.items():
            # These would name another route.
            if not str(value or "").strip("."):
                raise ValueError(f"{name} of {route} is empty")
        url = self._url + route.format_map({name: quote(str(value), safe="") for name, value in path.items()})
        request = Request(
            f"{url}?{urlencode(_given(query))}".removesuffix("?"),
            data=None if body is None else json.dumps(body, allow_nan=False).encode(),
            headers={**_given(headers), "X-Api-Key": self._key, "Content-Type": "application/json"},
            method=method,
        )
        try:
            return cast(HTTPResponse, self._opener.open(request, timeout=self._timeout))
        except HTTPError as refusal:
            with refusal:
                is_ours = refusal.headers.get_content_type() == "application/problem+json"
                problem = loads(refusal.read()) if is_ours else None
            raise ApiError(refusal.code, problem, refusal.headers["Retry-After"]) from None

    def _call(
        self, method: str, route: str, path: _Values, query: _Values, headers: _Values, body: object = None
    ) -> Any:
        with self._open(method, route, path, query, headers, body) as answer:
            return None if answer.status == 204 else loads(answer.read())

    def _list(self, method: str, route: str, path: _Values, query: _Values, headers: _Values) -> Iterator[object]:
        while True:
            page = self._call(method, route, path, query, headers)
            yield from page["items"]
            if not page["meta"]["next_cursor"]:
                return
            query = {**query, "cursor": page["meta"]["next_cursor"]}

    def _stream(self, method: str, route: str, path: _Values, query: _Values, headers: _Values) -> Iterator[object]:
        with self._open(method, route, path, query, headers) as answer:
            while chunk := answer.read(1 << 16):
                yield chunk


def _given(values: _Values) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value is not None}
