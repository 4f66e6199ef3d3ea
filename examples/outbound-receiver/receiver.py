"""A receiver of outbound (custody) webhooks, for Python 3.9 or later:

    WEBHOOK_SECRET=... PORT=9000 python3 receiver.py

It listens on 127.0.0.1 unless HOST names another address, as it must for a sender in a container.
"""

import hashlib
import hmac
import json
import os
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MAX_BODY_BYTES = 8 * 1024 * 1024


def verify(body: bytes, header: str, secret: str) -> bool:
    """Checks X-Webhook-Signature against the raw body. The key is the secret's text, not decoded from base64."""
    if not secret or not re.fullmatch(r"[0-9a-fA-F]{64}", header):
        return False
    return hmac.compare_digest(bytes.fromhex(header), hmac.new(secret.encode(), body, hashlib.sha256).digest())


class Receiver(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        # Any status but a 2xx makes Chainbell retry.
        self.send_response(self.receive())
        self.end_headers()

    def receive(self) -> int:
        length = self.headers.get("Content-Length", "0")
        if not re.fullmatch(r"[0-9]{1,18}", length):
            return 400
        if int(length) > MAX_BODY_BYTES:
            return 413
        body = self.rfile.read(int(length))
        if not verify(body, self.headers.get("X-Webhook-Signature", ""), os.environ["WEBHOOK_SECRET"]):
            return 401
        try:
            event_type: str = json.loads(body)["eventType"]
        except (ValueError, KeyError, TypeError, RecursionError):
            return 400

        # A real receiver stores the event here, with a unique key on the event id to drop repeats.
        say(f"verified {self.headers.get('X-Webhook-Event-Id')} {event_type}")
        return 204

    def log_message(self, format: str, *args: object) -> None:
        """Turns off the line for each request."""


def say(line: str) -> None:
    """Prints in one write, so that the lines of two threads don't mix."""
    print(line + "\n", end="", flush=True)


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # Chainbell opens up to 64 connections at once, and the default is 5


if __name__ == "__main__":
    if not os.environ.get("WEBHOOK_SECRET"):
        sys.exit("set WEBHOOK_SECRET to the endpoint's signingSecret")
    server = Server((os.environ.get("HOST") or "127.0.0.1", int(os.environ.get("PORT") or 9000)), Receiver)
    say(f"listening on {server.server_port}")
    server.serve_forever()
