"""Spell addresses and ids as Chainbell does when it compares them.

A record is delivered as its indexer spelled it, and a deposit's key must not depend on that. sdk/vectors.json holds
these rules equal to the server's.
"""

import hashlib
import re
import unicodedata
from urllib.parse import parse_qs

_BECH32_DIGITS = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_BASE58_DIGITS = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_LINK_SCHEMES = {"ethereum", "eth", "eip155", "bitcoin", "bip122", "litecoin", "dogecoin", "solana", "tron"}
_TRON_MAINNETS = {"tron:728126428", "tron:0x2b6653dc"}
# For Litecoin's networks, the bytes that start a script's older and newer address.
_SCRIPT_VERSIONS = {
    "bip122:12a765e31ffd4059bada1e25190f6e98": (0x05, 0x32),
    "bip122:4966625a4b2851d9fdee139e56211a0d": (0xC4, 0x3A),
    "bip122:530827f38f93b43ed12af0b3ad25a288": (0xC4, 0x3A),
}
_CAPITALISED = re.compile(r"(BC|TB|BCRT|LTC|TLTC|RLTC)1|BITCOINCASH:")
# Unicode's default-ignorable characters that are neither controls nor formats.
_IGNORABLE = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8\U000e0000-\U000e0fff]"
)


def hash_form(text: str) -> str:
    return text.lower() if re.fullmatch(r"(0[xX])?[0-9a-fA-F]+", text) else text


def chain_form(gid: str) -> str:
    namespace, colon, reference = gid.partition(":")
    if namespace in ("tron", "bip122"):
        gid = namespace + colon + hash_form(reference)
    return "tron:mainnet" if gid in _TRON_MAINNETS else gid


def asset_form(gid: str) -> str:
    """Take a CAIP-19 id: <chain>/<namespace>:<reference>, and perhaps /<token>."""
    chain, _, rest = gid.partition("/")
    namespace, colon, rest = rest.partition(":")
    if not colon:
        return gid
    if namespace == "bep20" and chain.startswith("eip155:"):
        namespace = "erc20"
    reference, slash, token = rest.partition("/")
    return f"{chain_form(chain)}/{namespace}:{hash_form(address_form(reference))}{slash}{hash_form(token)}"


def address_form(text: str) -> str:
    bare = _unwrap(_trim(text))
    lower = bare.lower()
    if re.fullmatch(r"[0-9a-f]{40}", lower):
        return "0x" + lower
    if re.fullmatch(r"41[0-9a-f]{40}", lower):
        return _base58_check(bytes.fromhex(lower))
    # Shorter text with no 0x may be base58.
    is_hex = re.fullmatch(r"0x[0-9a-f]+|[0-9a-f]{40,}", lower)
    return lower if is_hex or _is_bech32(lower) or (_CAPITALISED.match(bare) and bare == bare.upper()) else bare


def address_form_on(chain: str, text: str) -> str:
    """Take a chain's id in its one form. On Litecoin, a script's 3… address is its M… address."""
    form = address_form(text)
    if chain not in _SCRIPT_VERSIONS or not re.fullmatch(f"[{_BASE58_DIGITS}]{{34,35}}", form):
        return form
    number = 0
    for digit in form:
        number = number * 58 + _BASE58_DIGITS.index(digit)
    older, newer = _SCRIPT_VERSIONS[chain]
    script_hash = number.to_bytes(26)[2:-4]
    # Writing it again tests both its version and its checksum.
    if _base58_check(bytes([older]) + script_hash) != form:
        return form
    return _base58_check(bytes([newer]) + script_hash)


def _trim(text: str) -> str:
    invisible = {c for c in text if c.isspace() or unicodedata.category(c) in ("Cc", "Cf") or _IGNORABLE.match(c)}
    return text.strip("".join(invisible))


def _unwrap(text: str) -> str:
    """Take the address out of a payment link or an account id."""
    path, _, query = text.partition("?")
    scheme, *rest = path.split(":")
    if not rest:
        return text
    target = _trim(rest[-1]).removeprefix("//")
    if scheme.lower() not in _LINK_SCHEMES:
        # Wallets put a short name of the chain in front (EIP-3770).
        return target if len(rest) == 1 and not query and re.fullmatch(r"0[xX][0-9a-fA-F]{40}", target) else text
    account, _, function = target.partition("/")
    if function:
        # A link that calls a token's contract has the payee as a parameter (EIP-681).
        payee = _trim(parse_qs(query).get("address", [""])[0])
        return "" if ":" in payee else payee
    return _trim(account.removeprefix("pay-").partition("@")[0])


def _is_bech32(lower: str) -> bool:
    """Check the checksum of BIP 173 or BIP 350."""
    parts = re.fullmatch(rf"([!-~]+)1([{_BECH32_DIGITS}]{{6,}})", lower)
    if not parts:
        return False
    prefix, checksum = parts[1].encode(), 1
    for value in [*(c >> 5 for c in prefix), 0, *(c & 31 for c in prefix), *map(_BECH32_DIGITS.index, parts[2])]:
        top, checksum = checksum >> 25, (checksum & 0x1FFFFFF) << 5 ^ value
        for bit, generator in enumerate((0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)):
            checksum ^= (top >> bit & 1) * generator
    return checksum in (1, 0x2BC830A3)


def _base58_check(payload: bytes) -> str:
    """Take a payload that doesn't begin with a zero byte."""
    number, text = int.from_bytes(payload + hashlib.sha256(hashlib.sha256(payload).digest()).digest()[:4]), ""
    while number:
        number, digit = divmod(number, 58)
        text = _BASE58_DIGITS[digit] + text
    return text
