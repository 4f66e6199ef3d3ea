package main

import (
	"strings"
	"testing"
)

func TestSplitURLs(t *testing.T) {
	for text, want := range map[string]string{
		"http://a":                          "http://a",
		" http://a \n HTTPS://b, ":          "http://a|HTTPS://b",
		"http://a/?keys=1,2,https://b":      "http://a/?keys=1,2|https://b",
		"evm=http://a, tron=http://b?k=v,w": "evm=http://a|tron=http://b?k=v,w",
	} {
		if got := strings.Join(splitURLs(text), "|"); got != want {
			t.Errorf("splitURLs(%q) = %s; want %s", text, got, want)
		}
	}
}
