"""`uvicorn fastapi_receiver:app`. It reads WEBHOOK_SECRET, and ledger.py's variables."""

import asyncio
import os

from fastapi import FastAPI, HTTPException, Request
from ledger import handle

from chainbell import VerificationError, parse_notification, verify

SECRET = os.environ["WEBHOOK_SECRET"]
# Room for the largest transaction, of 16 MiB, with a label for each of its addresses.
MAX_BODY_BYTES = 64 << 20

app = FastAPI()


@app.post("/webhook", status_code=204)
async def webhook(request: Request) -> None:
    # The signature is of the raw bytes, so the route takes the request and not a model.
    received = bytearray()
    async for chunk in request.stream():
        received += chunk
        if len(received) > MAX_BODY_BYTES:
            raise HTTPException(413)
    body = bytes(received)
    try:
        verify(body, request.headers.get("X-Webhook-Signature"), SECRET)
    except VerificationError as error:
        raise HTTPException(401, str(error)) from None
    await asyncio.to_thread(handle, parse_notification(body))
