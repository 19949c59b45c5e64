"""A Messages API on loopback that answers from a script and records every request."""

from __future__ import annotations

import json
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from bridge.testing.messages import Reply, Request

Script = Callable[[Request], Reply | str]

_POLL_S = 0.02
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class ScriptedAPI:
    """A local Messages API that answers with the queued replies first, then by calling `script`.

    Use it in a `with` block. Leaving the block raises the first exception that the script raised.
    """

    def __init__(self, script: Script = lambda request: Reply()) -> None:
        self.script = script
        self.requests: list[Request] = []
        self._queued: deque[Reply | str] = deque()
        self._faults: list[Exception] = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = _Server(self._answer)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._server.server_port}"

    def queue(self, *replies: Reply | str) -> None:
        """Answer the next requests with these, in order."""
        self._queued.extend(replies)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(_POLL_S,), daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
        if self._faults:
            raise self._faults[0]

    def _answer(self, request: Request) -> Reply:
        with self._lock:
            self.requests.append(request)
            reply = self._queued.popleft() if self._queued else None
        if reply is None:
            try:
                reply = self.script(request)
            except Exception as fault:
                self._faults.append(fault)
                # Neither claude nor the bridge retries a 422.
                reply = Reply(f"the script raised {fault!r}", status=422)
        if isinstance(reply, str):
            return Reply(reply)
        while reply.hold and not reply.hold.wait(_POLL_S) and not self._closed.is_set():
            pass
        return reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, answer: Callable[[Request], Reply]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A worker that is stopped or killed hangs up in mid-request.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:
            return
        if self.path.partition("?")[0] != "/v1/messages":
            self._send(Reply(status=404), "application/json", "{}")
            return
        request = Request(self.headers.get("x-claude-code-session-id", ""), json.loads(raw))
        reply = self.server.answer(request)
        if reply.status != 200:
            error = {"type": _ERROR_TYPES.get(reply.status, "api_error"), "message": reply.text}
            self._send(reply, "application/json", json.dumps({"type": "error", "error": error}))
        else:
            events = (
                f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
                for event in _events(request, reply)
            )
            self._send(reply, "text/event-stream", "".join(events))

    def _send(self, reply: Reply, content_type: str, body: str) -> None:
        data = body.encode()
        self.send_response(reply.status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(data)))
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        """Keep the access log off the terminal."""


def _events(request: Request, reply: Reply) -> Iterator[dict[str, Any]]:
    """Yield the reply as the server-sent events of one streamed message."""
    parts = [reply, *reply.beside]
    usage = {
        "input_tokens": reply.input_tokens,
        "cache_creation_input_tokens": reply.cache_creation_input_tokens,
        "cache_read_input_tokens": reply.cache_read_input_tokens,
        "output_tokens": 1,
    }
    message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "content": []}
    yield {"type": "message_start", "message": {**message, "model": request.model, "usage": usage}}
    for index, part in enumerate(parts):
        yield from _block_events(index, part)
    usual = "tool_use" if any(part.tool for part in parts) else "end_turn"
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reply.stop_reason or usual, "stop_sequence": None},
        "usage": {"output_tokens": reply.output_tokens},
    }
    yield {"type": "message_stop"}


def _block_events(index: int, reply: Reply) -> Iterator[dict[str, Any]]:
    block: dict[str, Any]
    if reply.tool:
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(dict(reply.tool_input))}
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": reply.text}
    yield {"type": "content_block_start", "index": index, "content_block": block}
    yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"
