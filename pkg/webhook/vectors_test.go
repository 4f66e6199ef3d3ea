package webhook

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/chainbell/chainbell/internal/canonical"
)

type signatureVectors struct {
	Key   string
	Cases []struct{ Name, Header, Result string }
}

type formVectors []struct{ Given, Form string }

type depositVector struct{ Key, Amount, Label string }

// vectors are the cases that the SDKs of all languages share.
type vectors struct {
	Now                              int64
	Body                             string
	Channel, Ed25519, Outbound       signatureVectors
	Addresses, Assets, Chains, Txids formVectors
	Deposits                         []struct {
		Name     string
		Body     json.RawMessage
		Deposits []depositVector
	}
}

func readVectors(t *testing.T) (v vectors) {
	t.Helper()
	data, err := os.ReadFile("../../sdk/vectors.json")
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestSignatureVectors(t *testing.T) {
	v := readVectors(t)
	results := map[string]error{"ok": nil, "timestamp": ErrTimestamp, "signature": ErrSignature}
	check := func(scheme string, signatures signatureVectors, verify verifier) {
		for _, tc := range signatures.Cases {
			if err := verify([]byte(v.Body), tc.Header, signatures.Key, time.Unix(v.Now, 0)); !errors.Is(err, results[tc.Result]) {
				t.Errorf("%s, %s: got %v, want %s", scheme, tc.Name, err, tc.Result)
			}
		}
	}
	check("channel", v.Channel, Verify)
	check("ed25519", v.Ed25519, VerifyEd25519)
	check("outbound", v.Outbound, func(body []byte, header, key string, _ time.Time) error { return VerifyOutbound(body, header, key) })
}

func TestFormVectors(t *testing.T) {
	v := readVectors(t)
	check := func(cases formVectors, form func(string) string) {
		for _, tc := range cases {
			if got := form(tc.Given); got != tc.Form {
				t.Errorf("the form of %q is %q, want %q", tc.Given, got, tc.Form)
			}
		}
	}
	check(v.Addresses, canonical.Address)
	check(v.Assets, canonical.Asset)
	check(v.Chains, canonical.Chain)
	check(v.Txids, canonical.Hash)
}

func TestDepositVectors(t *testing.T) {
	for _, tc := range readVectors(t).Deposits {
		t.Run(tc.Name, func(t *testing.T) {
			n, err := ParseNotification(tc.Body)
			if err != nil {
				t.Fatal(err)
			}
			var got []depositVector
			for _, d := range Deposits(n) {
				got = append(got, depositVector{d.Key, d.Amount.String(), d.Label})
				if d.Key != d.ChainGID+"/"+d.TxID+"/"+d.Address+"/"+d.AssetGID {
					t.Errorf("the parts of %+v don't make its key", d)
				}
			}
			if !slices.Equal(got, tc.Deposits) {
				t.Errorf("Deposits() = %v, want %v", got, tc.Deposits)
			}
		})
	}
}
