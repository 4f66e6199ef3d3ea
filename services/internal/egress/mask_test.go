package egress

import (
	"errors"
	"testing"
)

func TestMaskURL(t *testing.T) {
	for stored, want := range map[string]string{
		"https://example.com/hook":                       "https://example.com/hook",
		"https://example.com/hook?token=s3cret":          "https://example.com/hook?token=****",
		"https://example.com/?a=1&a=2&b=x%20y#top":       "https://example.com/?a=****&a=****&b=****#top",
		"https://token@example.com":                      "https://****@example.com",
		"https://user:pass@example.com/a%2Fb":            "https://****@example.com/a%2Fb",
		"https://example.com/me@work":                    "https://example.com/me@work",
		"https://example.com/?s3cret":                    "https://example.com/?****",
		"https://example.com/?czNjcmV0MQ==&&b=1;c=2":     "https://example.com/?****&&b=****",
		"https://s3cret@example.com/hook?code=s3cret%3D": "https://****@example.com/hook?code=****",
	} {
		if got := MaskURL(stored); got != want || MaskURL(got) != want {
			t.Errorf("MaskURL(%q) = %q, and %q the second time; want %q", stored, got, MaskURL(got), want)
		}
		if got, err := UnmaskURL(want, stored); got != stored || err != nil {
			t.Errorf("UnmaskURL(%q) = %q, %v; want %q", want, got, err, stored)
		}
	}
}

func TestUnmaskURL(t *testing.T) {
	const stored = "https://user:pass@example.com/hook?token=s3cret&env=test"
	for given, want := range map[string]string{
		"https://EXAMPLE.com/v2?env=live&token=****":        "https://EXAMPLE.com/v2?env=live&token=s3cret",
		"https://****@example.com/hook?token=%2A%2A%2A%2A":  "https://user:pass@example.com/hook?token=s3cret",
		"https://other.example.com/hook?token=new%2A":       "https://other.example.com/hook?token=new%2A",
		"https://other.example.com/hook?token=****":         "",
		"https://example.com:8443/hook?token=****":          "",
		"http://example.com/hook?token=****":                "",
		"https://****@other.example.com/hook":               "",
		"https://example.com/hook?echo=****":                "",
		"https://example.com/hook?token=****&token=****":    "",
		"https://****:new@example.com/hook?token=unchanged": "",
	} {
		got, err := UnmaskURL(given, stored)
		if got != want || errors.Is(err, ErrNothingMasked) != (want == "") {
			t.Errorf("UnmaskURL(%q) = %q, %v; want %q", given, got, err, want)
		}
	}
}
