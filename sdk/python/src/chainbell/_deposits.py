import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import cast

from ._forms import address_form_on, asset_form, chain_form, hash_form
from .api import Deposit as DepositState
from .api import Transaction, TransactionState
from .bodies import DepositNotification, Notification, TransactionNotification

_Holding = tuple[str, str]
"""An address and an asset, each in its one form."""


@dataclass(frozen=True)
class Deposit:
    """What one address gained from outside the project in one asset in one transaction, fees aside."""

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


def deposit_of(notification: Notification) -> DepositState | None:
    """Return what the `deposit` trigger sent, or None for a test or any other notification."""
    if "deposit" not in notification or notification.get("is_test"):
        return None
    return cast(DepositNotification, notification)["deposit"]


def credit_of(deposit: DepositState) -> int:
    """What a deposit is worth at its revision, in base units: its amount if it is confirmed, and otherwise 0."""
    return _number(deposit["amount"]["base"]) if deposit["state"] == "confirmed" else 0


def deposits(notification: Notification) -> list[Deposit]:
    """Return the deposits that a notification tells of.

    What moved between the project's own addresses is none, and a test, a notice, a reversal and an event have none.
    It does not say that they are confirmed, which depends on the subscription's trigger, nor when one is taken back.
    To credit, use the `deposit` trigger and `credit_of`.
    """
    sent = deposit_of(notification)
    if sent:
        return [_from_state(sent)] if credit_of(sent) else []
    if "item" not in notification or any(notification.get(flag) for flag in ("is_test", "is_test_message", "state")):
        return []
    # Both payload versions have these two members.
    body = cast(TransactionNotification, notification)
    return _work_out(body["item"], (body.get("references") or {}).get("addresses") or {})


def transaction_deposits(
    transaction: Transaction | TransactionState, labels: Mapping[str, str] | None = None
) -> list[Deposit]:
    """Return the deposits of a transaction from the API, whatever its `state`, in the order of their first entries."""
    # The server also knows which addresses were tracked when, and which payouts are deposits.
    if "state" in transaction and "deposits" in transaction:
        known = map(_from_state, cast(TransactionState, transaction)["deposits"])
        return [deposit for deposit in known if deposit.amount > 0]
    return _work_out(transaction, labels or {})


def transaction_id(transaction: Transaction | TransactionState) -> tuple[str, str]:
    """Return a transaction's chain and txid as its deposits spell them."""
    return chain_form(transaction["chain_gid"]), hash_form(transaction["txid"])


def _number(digits: str) -> int:
    # int() alone refuses text of over 4,300 digits.
    return int(Decimal(digits))


def _from_state(state: DepositState) -> Deposit:
    amount = _number(state["amount"]["base"])
    return Deposit(state["chain_gid"], state["txid"], state["address"], state["asset"]["gid"], amount, state["label"])


def _work_out(transaction: Transaction | TransactionState, labels: Mapping[str, str]) -> list[Deposit]:
    chain, txid = transaction_id(transaction)
    # A holding's flow with the outside is its net change, less what own addresses moved.
    flows: dict[_Holding, int] = {}
    own_labels: dict[str, str] = {}
    for entry in transaction["activity"]:
        if entry.get("entry_kind") == "fee":
            continue
        address = address_form_on(chain, entry["address"])
        holding = address, asset_form(entry["asset_gid"])
        delta = _number(entry["delta"]["base"])
        # What a conversion takes counts as spent, or the same money could be credited in both assets.
        is_converted = entry.get("is_conversion") is True and delta > 0
        flows[holding] = flows.get(holding, 0) + (0 if is_converted else delta)
        own_labels[address] = own_labels.get(address) or labels.get(entry["address"], "")
    for sender, receiver, amount in _transfers(chain, transaction.get("details")):
        if sender in flows and receiver in flows:
            flows[sender] += amount
            flows[receiver] -= amount

    spent: Counter[str] = Counter()
    for (_, asset), flow in flows.items():
        spent[asset] += max(-flow, 0)
    found = []
    for (address, asset), flow in flows.items():
        taken = min(spent[asset], max(flow, 0))
        spent[asset] -= taken
        if flow > taken:
            found.append(Deposit(chain, txid, address, asset, flow - taken, own_labels[address]))
    return found


def _transfers(chain: str, details: object) -> Iterator[tuple[_Holding, _Holding, int]]:
    """Chainbell doesn't check events, so one may have any shape."""
    events = details.get("events") if isinstance(details, dict) else None
    for event in events or []:
        match event:
            case {
                "kind": str(kind),
                "asset_gid": str(gid),
                "from_address": str(sender),
                "to_address": str(receiver),
                "amount": {"base": str(base)},
            } if kind.endswith("transfer") and re.fullmatch("[0-9]+", base):
                asset = asset_form(gid)
                yield (address_form_on(chain, sender), asset), (address_form_on(chain, receiver), asset), _number(base)
