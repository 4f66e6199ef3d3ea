package webhook

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"testing"
	"time"
)

const (
	secret = "vilna_whsec_0123456789abcdefghijABCDEFGHIJ"
	body   = `{"event_id":"e1","note":"<й>"}`
)

var (
	now        = time.Unix(1700000000, 0)
	privateKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{7}, ed25519.SeedSize))
	publicKey  = hex.EncodeToString(privateKey[ed25519.SeedSize:])
)

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

func signEd25519(text string) string {
	return hex.EncodeToString(ed25519.Sign(privateKey, []byte(text)))
}

// An unset environment variable must not turn into a key that anyone can sign with.
func TestEmptySecretRefuses(t *testing.T) {
	if err := Verify([]byte(body), "t=1700000000,v1="+sign("", "1700000000."+body), "", now); !errors.Is(err, errNoSecret) {
		t.Errorf("Verify() = %v", err)
	}
	if err := VerifyOutbound([]byte(body), sign("", body), ""); !errors.Is(err, errNoSecret) {
		t.Errorf("VerifyOutbound() = %v", err)
	}
}

func FuzzSignatureHeader(f *testing.F) {
	f.Add("t=1700000000,v1=" + sign(secret, "1700000000."+body))
	f.Add("t=1700000000,v2=" + signEd25519("1700000000."+body))
	f.Add("t==,v1=,,=,t")
	f.Fuzz(func(t *testing.T, header string) {
		timestamp, _ := parseHeader(header, "v1", sha256.Size)
		holds := func(signature string) bool { return strings.Contains(strings.ToLower(header), signature) }
		if Verify([]byte(body), header, secret, now) == nil && !holds("v1="+sign(secret, timestamp+"."+body)) {
			t.Errorf("Verify accepted %q", header)
		}
		if VerifyEd25519([]byte(body), header, publicKey, now) == nil && !holds("v2="+signEd25519(timestamp+"."+body)) {
			t.Errorf("VerifyEd25519 accepted %q", header)
		}
		if VerifyOutbound([]byte(body), header, secret) == nil && !holds(sign(secret, body)) {
			t.Errorf("VerifyOutbound accepted %q", header)
		}
		if isFresh(timestamp, now) {
			if err := Verify([]byte(body), header+",v1="+sign(secret, timestamp+"."+body), secret, now); err != nil {
				t.Errorf("%q hides a good signature after it: %v", header, err)
			}
		}
	})
}

func TestVerifyEd25519NamesABadKey(t *testing.T) {
	header := "t=1700000000,v2=" + signEd25519("1700000000."+body)
	for _, key := range []string{"", publicKey[2:]} {
		if err := VerifyEd25519([]byte(body), header, key, now); !errors.Is(err, errPublicKey) {
			t.Errorf("VerifyEd25519() with the key %q = %v", key, err)
		}
	}
}
