"""Verify Chainbell's webhooks, turn them into deposits, and call its API."""

from ._client import Changes, Client
from ._deposits import Deposit, deposits, transaction_deposits
from ._transport import ApiError
from ._verify import VerificationError, verify, verify_ed25519, verify_outbound
from .bodies import Notification, OutboundEvent, parse_notification, parse_outbound

__all__ = [
    "ApiError",
    "Changes",
    "Client",
    "Deposit",
    "Notification",
    "OutboundEvent",
    "VerificationError",
    "deposits",
    "parse_notification",
    "parse_outbound",
    "transaction_deposits",
    "verify",
    "verify_ed25519",
    "verify_outbound",
]
