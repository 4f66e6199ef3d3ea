"""`flask --app flask_receiver run`. It reads WEBHOOK_SECRET, and ledger.py's variables."""

import os

from flask import Flask, request
from ledger import handle

from chainbell import VerificationError, parse_notification, verify

SECRET = os.environ["WEBHOOK_SECRET"]

app = Flask(__name__)
# Room for the largest transaction, of 16 MiB, with a label for each of its addresses.
app.config["MAX_CONTENT_LENGTH"] = 64 << 20


@app.post("/webhook")
def webhook() -> tuple[str, int]:
    body = request.get_data()
    try:
        verify(body, request.headers.get("X-Webhook-Signature"), SECRET)
    except VerificationError as error:
        return str(error), 401
    handle(parse_notification(body))
    return "", 204
