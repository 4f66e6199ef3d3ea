package xpub

import "testing"

func TestChecksumOfBIP380(t *testing.T) {
	if got, err := checksum("raw(deadbeef)"); got != "89f8spxm" || err != nil {
		t.Errorf("checksum() = %q, %v", got, err)
	}
}
