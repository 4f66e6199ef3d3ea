import json
import unittest
from decimal import Decimal
from pathlib import Path

import chainbell
from chainbell import _forms

VECTORS = json.loads((Path(__file__).parents[2] / "vectors.json").read_text(encoding="utf-8"))
VERIFIERS = {
    "channel": lambda *given: chainbell.verify(*given, VECTORS["now"]),
    "ed25519": lambda *given: chainbell.verify_ed25519(*given, VECTORS["now"]),
    "outbound": chainbell.verify_outbound,
}


class Vectors(unittest.TestCase):
    def test_signatures(self):
        for scheme, verify in VERIFIERS.items():
            for case in VECTORS[scheme]["cases"]:
                with self.subTest(scheme=scheme, case=case["name"]):
                    try:
                        result = verify(VECTORS["body"].encode(), case["header"], VECTORS[scheme]["key"]) or "ok"
                    except chainbell.VerificationError as error:
                        result = error.reason
                    self.assertEqual(result, case["result"])

    def test_a_receivers_own_mistakes_are_named(self):
        for scheme, verify in VERIFIERS.items():
            key, header = VECTORS[scheme]["key"], VECTORS[scheme]["cases"][0]["header"]
            self.assertRaises(chainbell.VerificationError, verify, b"{}", None, key)
            self.assertRaises(chainbell.VerificationError, verify, b"{}", "t=" + "9" * 5000, key)
            self.assertRaises(ValueError, verify, b"{}", header, "")
            self.assertRaisesRegex(TypeError, "raw bytes", verify, {}, header, key)

    def test_forms(self):
        for kind, form_of in {
            "addresses": _forms.address_form,
            "assets": _forms.asset_form,
            "chains": _forms.chain_form,
            "txids": _forms.hash_form,
        }.items():
            self.assertEqual([form_of(v["given"]) for v in VECTORS[kind]], [v["form"] for v in VECTORS[kind]])

    def test_deposits(self):
        for case in VECTORS["deposits"]:
            found = chainbell.deposits(chainbell.parse_notification(json.dumps(case["body"]).encode()))
            got = [{"key": d.key, "amount": str(d.amount), "label": d.label} for d in found]
            self.assertEqual(got, case["deposits"], case["name"])

    def test_no_number_is_rounded(self):
        event = chainbell.parse_outbound(b'{"eventType":"x","data":[9007199254740993,0.1000000000000000001]}')
        self.assertEqual(event["data"], [9007199254740993, Decimal("0.1000000000000000001")])

    def test_another_kind_of_body_is_refused(self):
        for body in [b"", b"null", b"[]", b'{"event_id":"e"}', b'{"event_id":"e","item":null}']:
            self.assertRaises(ValueError, chainbell.parse_notification, body)
            self.assertRaises(ValueError, chainbell.parse_outbound, body)
