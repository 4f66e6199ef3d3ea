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

func TestVerify(t *testing.T) {
	at := func(timestamp string) string { return "t=" + timestamp + ",v1=" + sign(secret, timestamp+"."+body) }
	good, other := sign(secret, "1700000000."+body), sign("other", "1700000000."+body)
	for name, tc := range map[string]struct {
		header string
		want   error
	}{
		"one signature":                  {at("1700000000"), nil},
		"ours first in a rotation":       {"t=1700000000,v1=" + good + ",v1=" + other, nil},
		"ours second in a rotation":      {"t=1700000000,v1=" + other + ",v1=" + good, nil},
		"junk entries are skipped":       {"v0=x,,v1=zz,v1,v2=00, v1=" + good + ", t=1700000000", nil},
		"upper-case hex":                 {"t=1700000000,v1=" + strings.ToUpper(good), nil},
		"300 seconds old":                {at("1699999700"), nil},
		"300 seconds ahead":              {at("1700000300"), nil},
		"301 seconds old":                {at("1699999699"), ErrTimestamp},
		"301 seconds ahead":              {at("1700000301"), ErrTimestamp},
		"no header":                      {"", ErrTimestamp},
		"no timestamp":                   {"v1=" + good, ErrTimestamp},
		"two timestamps":                 {"t=1700000000," + at("1700000000"), ErrTimestamp},
		"a timestamp with a sign":        {at("+1700000000"), ErrTimestamp},
		"a fractional timestamp":         {at("1700000000.0"), ErrTimestamp},
		"the largest timestamp":          {at("9223372036854775807"), ErrTimestamp},
		"a timestamp that wraps 64 bits": {at("18446744075409551616"), ErrTimestamp},
		"a moved timestamp":              {"t=1700000001,v1=" + good, ErrSignature},
		"no signature":                   {"t=1700000000", ErrSignature},
		"another secret":                 {"t=1700000000,v1=" + other, ErrSignature},
		"another body":                   {"t=1700000000,v1=" + sign(secret, "1700000000."+body+" "), ErrSignature},
		"a cut signature":                {"t=1700000000,v1=" + good[:62], ErrSignature},
		"a longer signature":             {"t=1700000000,v1=" + good + "00", ErrSignature},
		"another scheme":                 {"t=1700000000,v0=" + good, ErrSignature},
	} {
		t.Run(name, func(t *testing.T) {
			if err := Verify([]byte(body), tc.header, secret, now); !errors.Is(err, tc.want) {
				t.Errorf("Verify() = %v; want %v", err, tc.want)
			}
		})
	}
}

func TestVerifyEd25519(t *testing.T) {
	good, other := ",v2="+signEd25519("1700000000."+body), ",v2="+signEd25519("other")
	for name, tc := range map[string]struct {
		header, key string
		want        error
	}{
		"beside v1":           {"t=1700000000,v1=" + sign(secret, "x") + good, publicKey, nil},
		"second of two":       {"t=1700000000" + other + good, publicKey, nil},
		"behind a flood":      {"t=1700000000" + strings.Repeat(other, maxEd25519Checks) + good, publicKey, ErrSignature},
		"another body":        {"t=1700000000" + other, publicKey, ErrSignature},
		"only v1":             {"t=1700000000,v1=" + sign(publicKey, "1700000000."+body), publicKey, ErrSignature},
		"stale":               {"t=1600000000,v2=" + signEd25519("1600000000."+body), publicKey, ErrTimestamp},
		"no key":              {"t=1700000000" + good, "", errPublicKey},
		"a key that is short": {"t=1700000000" + good, publicKey[2:], errPublicKey},
	} {
		t.Run(name, func(t *testing.T) {
			if err := VerifyEd25519([]byte(body), tc.header, tc.key, now); !errors.Is(err, tc.want) {
				t.Errorf("VerifyEd25519() = %v; want %v", err, tc.want)
			}
		})
	}
}

func TestVerifyOutbound(t *testing.T) {
	for name, tc := range map[string]struct {
		header string
		want   error
	}{
		"keyed with the text":          {sign("c2VjcmV0", body), nil},
		"keyed with the decoded bytes": {sign("secret", body), ErrSignature},
		"another body":                 {sign("c2VjcmV0", body+" "), ErrSignature},
		"a prefix":                     {"sha256=" + sign("c2VjcmV0", body), ErrSignature},
		"not hex":                      {strings.Repeat("z", 64), ErrSignature},
		"no header":                    {"", ErrSignature},
	} {
		t.Run(name, func(t *testing.T) {
			if err := VerifyOutbound([]byte(body), tc.header, "c2VjcmV0"); !errors.Is(err, tc.want) {
				t.Errorf("VerifyOutbound() = %v; want %v", err, tc.want)
			}
		})
	}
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
