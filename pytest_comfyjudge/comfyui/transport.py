"""HTTP to one server, bounded in time and size. No secret leaves here in an error."""

import base64
import ipaddress
import json
import logging
import os
import re
import ssl
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import requests
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import ConnectTimeoutError, HTTPError

from ..core.errors import WorkflowError
from ..core.text import one_line, redact
from ..settings.servers import Address, Header

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 10.0
REPLY_SECONDS = 60.0
TRANSFER_SECONDS = 300.0
MAX_REPLY_BYTES = 100_000_000
PARTNER_KEY = "COMFYJUDGE_COMFY_API_KEY"
"""The variable with the Comfy account's key, which partner nodes pay with."""

_AUTHORITIES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
_PROXY_ERRORS = (408, 429, 502, 503, 504, *range(520, 531))


class NoAnswer(WorkflowError):
    """The server, or the proxy in front of it, gave no reply. A later request may get one."""


class NotConnected(NoAnswer):
    """No connection was made, so nothing was sent."""


class TooLarge(WorkflowError):
    """A reply was past its limit."""


class _Body(bytes):
    """A body with a blank repr. It may hold a key, and pytest prints a failed call's arguments."""

    def __repr__(self) -> str:
        return f"<{len(self):,} bytes of JSON>"


class HttpReply(NamedTuple):
    status: int
    body: bytes

    def json(self) -> dict[str, Any] | None:
        with suppress(ValueError, RecursionError):
            if isinstance(content := json.loads(self.body), dict):
                return content
        return None


class Transport:
    def __init__(self, address: Address, headers: Iterable[Header] = ()) -> None:
        self.url = address.url
        self._query = parse_qsl(address.query, keep_blank_values=True)
        self._partner_key = os.environ.get(PARTNER_KEY, "").strip()
        self._headers = {header.name: header.value for header in headers}
        secrets = [*(value for _, value in self._query), *(address.login or ())]
        secrets.append(self._partner_key)
        if address.login:
            token = base64.b64encode(":".join(address.login).encode()).decode()
            self._headers = {"Authorization": f"Basic {token}"} | self._headers
        for value in self._headers.values():
            secrets += [value, *value.replace("=", " ").replace(";", " ").split()]
        self._secrets = sorted((s for s in secrets if len(s) > 2), key=len, reverse=True)
        self._session = requests.Session()
        # A proxy from the environment cannot reach this machine's loopback.
        self._session.trust_env = not _is_loopback(urlsplit(self.url).hostname or "")
        self._session.verify = next(filter(None, map(os.environ.get, _AUTHORITIES)), True)
        # With no auth of our own, requests would put ~/.netrc's over the user's header.
        self._session.auth = lambda request: request

    def close(self) -> None:
        self._session.close()

    def get(self, route: str, seconds: float, needs: Iterable[str] = ()) -> dict[str, Any]:
        return self.content(route, self.send("GET", route, seconds), needs)

    def listing(self, route: str) -> dict[str, Any]:
        """Such as `/object_info`. It is empty where an older server or a proxy lacks the route."""
        reply = self.send("GET", route, TRANSFER_SECONDS)
        if route != "/object_info":  # A job runs without any of the others.
            return (reply.json() or {}) if reply.status == 200 else {}
        return {} if reply.status == 404 else self.content(route, reply, ())

    def post(self, route: str, content: object, seconds: float = REPLY_SECONDS) -> HttpReply:
        return self.send("POST", route, seconds, data=_Body(json.dumps(content).encode()))

    def queue(self, job: Mapping[str, object]) -> HttpReply:
        return self.send("POST", "/prompt", REPLY_SECONDS, data=self._with_partner_key(job))

    def _with_partner_key(self, job: Mapping[str, object]) -> _Body:
        extra = {"extra_data": {"api_key_comfy_org": self._partner_key}}
        return _Body(json.dumps({**job, **extra} if self._partner_key else job).encode())

    def content(self, route: str, reply: HttpReply, needs: Iterable[str]) -> dict[str, Any]:
        """The JSON of a 200 that has the keys that are needed."""
        if reply.status != 200 or (content := reply.json()) is None or set(needs) - content.keys():
            raise self.unexpected(route, reply)
        return content

    def send(
        self,
        method: str,
        route: str,
        seconds: float,
        *,
        query: Mapping[str, str] | None = None,
        limit: int = MAX_REPLY_BYTES,
        **body: Any,
    ) -> HttpReply:
        """Send one request, with no retry. A redirect would leak the headers, so none is taken."""
        deadline, handled = time.monotonic() + seconds, sys.exception()
        is_json = isinstance(body.get("data"), bytes)
        try:
            with self._session.request(
                method,
                self.url + route,
                params=[*self._query, *(query or {}).items()],
                headers=self._headers | ({"Content-Type": "application/json"} if is_json else {}),
                # The connect timeout also covers sending the body, so an upload needs a long one.
                timeout=(seconds if "files" in body else min(seconds, CONNECT_SECONDS), seconds),
                allow_redirects=False,
                stream=True,
                **body,
            ) as response:
                logger.debug("%s %s%s: %s", method, self.url, route, response.status_code)
                return HttpReply(response.status_code, self._read(response.raw, deadline, limit))
        except (OSError, ValueError, HTTPError) as error:
            if type(error) is OSError and "CA certificate bundle" in str(error):
                raise NotConnected(one_line(str(error))) from None
            raise self._no_answer(error, handled) from None
        except BaseException as error:
            # pytest prints the arguments of the frames below, and those hold the headers.
            raise error.with_traceback(None) from None

    def unexpected(self, route: str, reply: HttpReply) -> WorkflowError:
        said = f"{self.url} answered {route} with {reply.status}"
        if reply.status in (401, 403, 407):
            # Its text is left out, because a proxy may repeat what it was sent.
            return WorkflowError(f"{said}; check the headers that its proxy needs (server_header)")
        if 300 <= reply.status < 400:
            return WorkflowError(f"{said}, a redirect; give the final address, or a login's header")
        text = self.quote(reply.body[:10_000].decode(errors="replace"))
        said += f": {text}" if text else ""
        if reply.status in _PROXY_ERRORS:
            return NoAnswer(said)
        return WorkflowError(said + ("; is it ComfyUI?" if reply.status in (200, 404, 405) else ""))

    def quote(self, text: object, limit: int = 300) -> str:
        """A text from the server, on one line and with any secret redacted."""
        words = redact(str(text), *self._secrets)
        for secret in self._secrets:  # Those too short for redact go where they stand alone.
            words = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "[redacted]", words)
        return one_line(words, limit)

    def _read(self, stream: BaseHTTPResponse, deadline: float, limit: int) -> bytes:
        pieces: list[bytes] = []
        size = 0
        while size + (stream.length_remaining or 0) <= limit:
            # read1 returns what has come, so a reply that trickles meets the deadline too.
            if not (piece := stream.read1(1 << 20, decode_content=True)):
                return b"".join(pieces)
            if time.monotonic() > deadline:
                raise TimeoutError
            pieces.append(piece)
            size += len(piece)
        raise TooLarge(f"{self.url} sent a reply past the limit of {limit / 1e6:,g} MB")

    def _no_answer(self, error: BaseException, handled: BaseException | None) -> NoAnswer:
        """Worded from the innermost error, because the outer ones repeat the address's query."""
        kind = NoAnswer
        while (inner := error.__cause__ or error.__context__) and inner is not handled:
            kind = NotConnected if isinstance(error, ConnectTimeoutError) else kind
            error = inner
        if isinstance(error, ssl.SSLCertVerificationError):
            return NotConnected(
                f"the certificate of {self.url} is not trusted ({error.verify_message});"
                f" {_AUTHORITIES[0]} names the file of the authorities to trust"
            )
        words = getattr(error, "strerror", None) or type(error).__name__
        cause = "timed out" if isinstance(error, TimeoutError) else self.quote(words)
        return kind(f"no answer from {self.url} ({cause})")


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
