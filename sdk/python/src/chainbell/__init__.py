"""Verify Chainbell's webhooks, turn them into deposits, and call its API."""

from ._client import Changes, Client
from ._deposits import Deposit, credit_of, deposit_of, deposits, transaction_deposits, transaction_id
from ._transport import ApiError
from ._verify import VerificationError, verify, verify_ed25519, verify_outbound
from .api import Deposit as DepositState
from .bodies import Notification, OutboundEvent, parse_notification, parse_outbound

__all__ = [
    "ApiError",
    "Changes",
    "Client",
    "Deposit",
    "DepositState",
    "Notification",
    "OutboundEvent",
    "VerificationError",
    "credit_of",
    "deposit_of",
    "deposits",
    "parse_notification",
    "parse_outbound",
    "transaction_deposits",
    "transaction_id",
    "verify",
    "verify_ed25519",
    "verify_outbound",
]
