"""A receiver of channel webhooks, for Python 3.9 or later:

    WEBHOOK_SECRET=vilna_whsec_... PORT=9000 python3 receiver.py

It listens on 127.0.0.1 unless HOST names another address, as it must for a sender in a container.
"""

import hashlib
import hmac
import json
import os
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MAX_BODY_BYTES = 64 * 1024 * 1024
TOLERANCE_SECONDS = 300


def verify(body: bytes, header: str, secret: str, now: float) -> bool:
    """Checks X-Webhook-Signature against the raw body. The key is the whole secret, prefix included."""
    entries = [entry.strip() for entry in header.split(",")]
    times = [entry[2:] for entry in entries if entry.startswith("t=")]
    if not secret or len(times) != 1 or not re.fullmatch(r"[0-9]{1,18}", times[0]):
        return False
    if abs(int(now) - int(times[0])) > TOLERANCE_SECONDS:
        return False

    expected = hmac.new(secret.encode(), times[0].encode() + b"." + body, hashlib.sha256).digest()
    # There are two v1 entries during a rotation.
    return any(
        hmac.compare_digest(bytes.fromhex(entry[3:]), expected)
        for entry in entries
        if re.fullmatch(r"v1=[0-9a-fA-F]{64}", entry)
    )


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
        if not verify(body, self.headers.get("X-Webhook-Signature", ""), os.environ["WEBHOOK_SECRET"], time.time()):
            return 401
        try:
            event_id: str = json.loads(body)["event_id"]
        except (ValueError, KeyError, TypeError, RecursionError):
            return 400

        # A real receiver stores the notification here, with a unique key on event_id to drop repeats.
        # event_id equals X-Webhook-Event-Id, and unlike the header it is signed.
        say(f"verified {event_id} {self.headers.get('X-Webhook-Event')}")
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
        sys.exit("set WEBHOOK_SECRET to the channel's webhook_secret")
    server = Server((os.environ.get("HOST") or "127.0.0.1", int(os.environ.get("PORT") or 9000)), Receiver)
    say(f"listening on {server.server_port}")
    server.serve_forever()
