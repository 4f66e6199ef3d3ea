"""The bodies of webhooks. Amounts are decimal strings, and a number with a fraction is a Decimal, never a float."""

from typing import Generic, Literal, NotRequired, TypedDict, TypeVar, cast

from ._transport import loads
from .api import Deposit, Invoice, Payout, Quantity, Transaction


class Token(TypedDict):
    """Anyone can give a token any symbol, so identify it by `gid`."""

    gid: str
    symbol: str
    name: str
    decimals: int


class Chain(TypedDict):
    gid: str
    name: str
    short_name: str
    image_url: str


class References(TypedDict, total=False):
    """Explains the ids in a transaction. `addresses` has the project's labels."""

    tokens: dict[str, Token]
    blockchains: dict[str, Chain]
    addresses: dict[str, str]


CustodyStatus = Literal[
    "Submitted", "PendingSignature", "Broadcasting", "Confirming", "Completed", "Failed", "Cancelled"
]


class _CustodyOptions(TypedDict, total=False):
    vaultExternalId: str | None
    sourceWalletId: str | None
    destinationWalletId: str | None
    destinationTag: str | None
    txHash: str | None
    networkFee: str | None
    feeCurrency: str | None
    amountUSD: str | None
    feeUSD: str | None
    note: str | None


class CustodyTransaction(_CustodyOptions):
    transactionId: str
    type: Literal["Deposit", "Withdrawal", "InternalTransfer"]
    status: CustodyStatus
    vaultId: str
    vaultName: str
    assetId: str
    assetSymbol: str
    assetNetwork: str
    amount: str
    sourceAddress: str
    destinationAddress: str


class TransactionCreated(CustodyTransaction):
    createdAt: str


class StatusUpdated(CustodyTransaction):
    previousStatus: CustodyStatus
    failureReason: NotRequired[str | None]
    completedAt: NotRequired[str | None]


class WalletCreated(TypedDict):
    walletId: str
    vaultId: str
    assetId: str
    label: NotRequired[str | None]
    depositAddress: str
    depositTag: NotRequired[str | None]
    status: Literal["Active"]
    createdAt: str


class BalanceUpdated(TypedDict):
    vaultAccountId: str
    assetId: str


class ChannelDisabled(TypedDict):
    channelId: str
    name: str
    reason: str


class BalanceDiffers(TypedDict):
    """The chain's figure less Chainbell's, which arose between two heights and which no rescan has explained."""

    chainGid: str
    address: str
    assetGid: str
    difference: Quantity
    fromHeight: int
    toHeight: int


class ChainChanged(TypedDict):
    chainGid: str
    blockHeight: int
    reason: str


_Type = TypeVar("_Type", bound=str)
_Data = TypeVar("_Data")


class Event(TypedDict, Generic[_Type, _Data]):
    """An event of one type. Write `OutboundEvent | Event[Literal["mine"], MyData]` for your platform's own types."""

    eventType: _Type
    entityType: str
    entityId: str
    timestamp: str
    data: _Data


OutboundEvent = (
    Event[Literal["transaction.created"], TransactionCreated]
    | Event[Literal["transaction.status.updated"], StatusUpdated]
    | Event[Literal["wallet.created"], WalletCreated]
    | Event[Literal["balance.updated"], BalanceUpdated]
    | Event[Literal["invoice.updated"], Invoice]
    | Event[Literal["invoice.reversed"], Invoice]
    | Event[Literal["payout.updated"], Payout]
    | Event[Literal["channel.disabled"], ChannelDisabled]
    | Event[Literal["chain.stalled"], ChainChanged]
    | Event[Literal["chain.resumed"], ChainChanged]
    | Event[Literal["balance.differs"], BalanceDiffers]
    | Event[Literal["webhook.test"], dict[str, object]]
)
"""An outbound (custody) delivery. Answer 2xx to a type that you don't know."""


class TransactionNotificationV1(TypedDict):
    event_id: str
    is_test_message: bool
    item: Transaction
    references: References


class _V2(TypedDict):
    version: Literal["v2"]
    event_id: str
    subscription_id: str | None
    is_test: bool


class TransactionNotification(_V2):
    """`state` is only in a notice, which an `orphaned` or `dropped` trigger sends when a transaction did not stand."""

    item: Transaction
    references: References
    is_rescan: NotRequired[bool]
    state: NotRequired[Literal["orphaned", "dropped", "included"]]
    reason: NotRequired[Literal["reorganisation", "replaced", "evicted", "failed"]]
    replaced_by: NotRequired[str]


class DepositNotification(_V2):
    """What a `deposit` trigger sends when a deposit is confirmed, and again if it is reversed or corrected."""

    deposit: Deposit
    is_rescan: NotRequired[bool]


class EventNotification(_V2):
    """What an `event` trigger sends."""

    event: OutboundEvent


Notification = TransactionNotificationV1 | TransactionNotification | DepositNotification | EventNotification
"""A channel delivery. A channel that switches version goes on retrying older notifications in the old one."""


def parse_notification(body: bytes) -> Notification:
    """Decode a channel delivery that has been verified."""
    match loads(body):
        case {"event_id": str(), "item": {"txid": str()}} | {"event_id": str(), "event": dict()} as notification:
            return cast(Notification, notification)
        case {"event_id": str(), "deposit": {"key": str()}} as notification:
            return cast(Notification, notification)
    raise ValueError("the body is not a channel's notification")


def parse_outbound(body: bytes) -> OutboundEvent:
    """Decode an outbound delivery that has been verified."""
    match loads(body):
        case {"eventType": str()} as event:
            return cast(OutboundEvent, event)
    raise ValueError("the body is not an outbound event")
