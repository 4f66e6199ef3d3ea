import contextlib
import hmac
import re
import time
from typing import Literal

_TOLERANCE_SECONDS = 300
# Each Ed25519 check hashes the whole body, so a stranger's header must not buy thousands of them.
_MAX_ED25519_CHECKS = 8


class VerificationError(Exception):
    """A delivery to refuse with 401. Any other error from a verifier means that the receiver is set up wrongly."""

    def __init__(self, reason: Literal["timestamp", "signature"]) -> None:
        super().__init__(
            "the signature's timestamp is missing, malformed or more than 300 seconds away"
            if reason == "timestamp"
            else "no signature matches the body"
        )
        self.reason = reason


def verify(body: bytes, header: str | None, secret: str, now: float | None = None) -> None:
    """Check a channel delivery, and raise VerificationError if it is not Chainbell's.

    `body` is the request's raw bytes, `header` its X-Webhook-Signature, and `secret` the channel's whole secret, prefix
    included. During a rotation either secret passes. `now` is in Unix seconds.
    """
    key, raw = _key(secret), _raw(body)
    prefix, signatures = _parse_header(header, "v1", 32, now)
    _compare(hmac.digest(key, prefix + raw, "sha256"), signatures)


def verify_ed25519(body: bytes, header: str | None, public_key: str, now: float | None = None) -> None:
    """Like verify, with the hex public key of a channel that has the `ed25519` signature. Needs chainbell[ed25519]."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    key, raw = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)), _raw(body)
    prefix, signatures = _parse_header(header, "v2", 64, now)
    for signature in signatures[:_MAX_ED25519_CHECKS]:
        with contextlib.suppress(InvalidSignature):
            key.verify(signature, prefix + raw)
            return
    raise VerificationError("signature")


def verify_outbound(body: bytes, header: str | None, secret: str) -> None:
    """Check an outbound delivery. `secret` is the signing secret as the API returned it, not decoded.

    No time is signed, so a captured request stays valid: handle events idempotently.
    """
    _compare(hmac.digest(_key(secret), _raw(body), "sha256"), _decode_hex([header or ""], 32))


def _key(secret: str) -> bytes:
    # An unset variable must not become a key that anyone can sign with.
    if not secret:
        raise ValueError("the webhook secret is empty")
    return secret.encode()


def _raw(body: bytes) -> bytes:
    if not isinstance(body, bytes | bytearray):
        raise TypeError("the body must be the raw bytes of the request, not text or parsed JSON")
    return body


def _compare(want: bytes, signatures: list[bytes]) -> None:
    if not any(hmac.compare_digest(want, signature) for signature in signatures):
        raise VerificationError("signature")


def _parse_header(header: str | None, scheme: str, size: int, now: float | None) -> tuple[bytes, list[bytes]]:
    """Return what is signed before the body, and the scheme's well-formed signatures. Two timestamps count as none."""
    entries = [entry.strip().partition("=") for entry in (header or "").split(",")]
    times = [value for name, _, value in entries if name == "t"]
    if len(times) != 1 or not re.fullmatch(r"[0-9]{1,19}", times[0]):
        raise VerificationError("timestamp")
    if abs(int(times[0]) - int(time.time() if now is None else now)) > _TOLERANCE_SECONDS:
        raise VerificationError("timestamp")
    return f"{times[0]}.".encode(), _decode_hex([value for name, _, value in entries if name == scheme], size)


def _decode_hex(texts: list[str], size: int) -> list[bytes]:
    return [bytes.fromhex(text) for text in texts if len(text) == 2 * size and re.fullmatch(r"[0-9a-fA-F]*", text)]
