package secret

import (
	"bytes"
	"regexp"
	"testing"
)

func TestKeys(t *testing.T) {
	// The checksum was computed with Python's zlib.
	const known = "vilna_api_00000000000000000000000014JMpO"
	if !WellFormed(known) || WellFormed(known[:39]) || WellFormed("vilna_api_1"+known[11:]) {
		t.Error("the checksum is not CRC32 in base62")
	}
	for range 200 {
		if key := NewKey("vilna_ing_"); !WellFormed(key) || !regexp.MustCompile(`^vilna_ing_[0-9A-Za-z]{30}$`).MatchString(key) {
			t.Fatalf("made %s", key)
		}
	}
	if made := NewWebhookSecret(); !regexp.MustCompile(`^vilna_whsec_[0-9A-Za-z]{30}$`).MatchString(made) || MaskWebhookSecret(made) != "vilna_whsec_****"+made[38:] {
		t.Errorf("made %s, masked as %s", made, MaskWebhookSecret(made))
	}
}

func TestASealedValueOpensOnlyWithItsKeyAndOwner(t *testing.T) {
	box, _ := NewBox(NewEncryptionKey() + "\n")
	other, _ := NewBox(NewEncryptionKey())
	sealed := box.Seal("mine", []byte("plain"))
	if plain, err := box.Open("mine", sealed); err != nil || string(plain) != "plain" || bytes.Contains(sealed, plain) {
		t.Errorf("opened %q, %v", plain, err)
	}
	_, wrongOwner := box.Open("theirs", sealed)
	_, wrongKey := other.Open("mine", sealed)
	_, cut := box.Open("mine", sealed[:5])
	if wrongOwner == nil || wrongKey == nil || cut == nil {
		t.Errorf("errors: %v, %v, %v", wrongOwner, wrongKey, cut)
	}
}

func TestDigestsOutlastFormatOnesKey(t *testing.T) {
	earlier, later := NewEncryptionKey(), NewEncryptionKey()
	first, _ := NewBox(earlier)
	check := first.Seal("check", nil)
	for _, list := range []string{later + ", " + earlier + "\n", later} {
		box, err := NewBox(list)
		if err == nil {
			box, err = box.WithDigestKey("check", check)
		}
		if err != nil || !bytes.Equal(box.Digest([]byte("x")), first.Digest([]byte("x"))) {
			t.Fatalf("the digests have changed: %v", err)
		}
		check = box.SealDigestKey("check")
	}
	if _, err := first.WithDigestKey("check", check); err == nil {
		t.Error("the earlier key still opens the check")
	}
}
