from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import cast

from ._forms import address_form_on, asset_form, chain_form, hash_form
from .api import Transaction, TransactionState
from .bodies import Notification, TransactionNotification


@dataclass(frozen=True)
class Deposit:
    """One address's net gain in one asset in one transaction, fees aside."""

    chain_gid: str
    txid: str
    address: str
    asset_gid: str
    amount: int
    """In the asset's smallest unit; above zero."""
    label: str
    """The project's label for the address."""

    @property
    def key(self) -> str:
        """The same whatever the subscription, trigger, retry, block or spelling. Credit each key once."""
        return f"{self.chain_gid}/{self.txid}/{self.address}/{self.asset_gid}"


def deposits(notification: Notification) -> list[Deposit]:
    """Return the deposits that a notification tells of. A test, a notice and an event have none.

    It does not say that they are confirmed: that depends on the trigger of the subscription that sent it.
    """
    if "item" not in notification or any(notification.get(flag) for flag in ("is_test", "is_test_message", "state")):
        return []
    # Both payload versions have these two members.
    body = cast(TransactionNotification, notification)
    return transaction_deposits(body["item"], (body.get("references") or {}).get("addresses"))


def transaction_deposits(
    transaction: Transaction | TransactionState, labels: Mapping[str, str] | None = None
) -> list[Deposit]:
    """Return the deposits of a transaction from the API, whatever its `state`, in the order of their first entries."""
    chain, txid = chain_form(transaction["chain_gid"]), hash_form(transaction["txid"])
    gains: dict[tuple[str, str], tuple[int, str]] = {}
    for entry in transaction["activity"]:
        if entry.get("entry_kind") != "fee":
            holding = address_form_on(chain, entry["address"]), asset_form(entry["asset_gid"])
            amount, label = gains.get(holding, (0, ""))
            # int() alone refuses text of over 4,300 digits.
            amount += int(Decimal(entry["delta"]["base"]))
            gains[holding] = amount, label or (labels or {}).get(entry["address"], "")
    return [Deposit(chain, txid, *holding, amount, label) for holding, (amount, label) in gains.items() if amount > 0]
