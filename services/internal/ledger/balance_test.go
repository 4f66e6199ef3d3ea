package ledger

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"
)

// playBalance takes steps such as "move:5:10", a movement of 10 in block 5, "back:5:10", which takes that back, and
// "read:7:10:4", a node's 10 in block 7 against our 4. It returns the balance and how often it was reported.
func playBalance(script string) (b Balance, reports int) {
	b = NewBalance()
	for step := range strings.FieldsSeq(script) {
		words := strings.Split(step, ":")
		number := func(place int) int64 {
			n, _ := strconv.ParseInt(words[place], 10, 64)
			return n
		}
		switch words[0] {
		case "move":
			b.Move(number(1), big.NewInt(number(2)))
		case "back":
			b.TakeBack(number(1), big.NewInt(number(2)))
		case "read":
			b.Compare(Reading{Height: number(1), Amount: big.NewInt(number(2))}, big.NewInt(number(3)), NoHeight)
		case "rescan":
			b.BeginRescan("id", 0, b)
		case "end":
			if b.EndRescan() {
				reports++
			}
		case "accept":
			b.Accept()
		case "unsupported":
			b.MarkUnsupported()
		}
	}
	return b, reports
}

func TestBalance(t *testing.T) {
	stages := []string{"none", "open", "rescanning", "reported"}
	for name, tc := range map[string]struct{ script, want string }{
		"a reading that agrees":                  {"move:5:10 read:7:10:10", "10 agrees by 0, agreed at 7, none, 0 reports"},
		"one that differs":                       {"read:3:0:0 read:7:10:0", "0 differs by 10, agreed at 3, open, 0 reports"},
		"an older one changes nothing":           {"read:7:0:0 read:6:9:0", "0 agrees by 0, agreed at 7, none, 0 reports"},
		"a later movement explains nothing":      {"read:7:10:0 move:8:10", "10 differs by 10, agreed at -1, open, 0 reports"},
		"a rescan finds it":                      {"read:7:10:0 rescan move:5:10", "10 agrees by 0, agreed at 7, none, 0 reports"},
		"a rescan finds a part":                  {"read:7:10:0 rescan move:5:4 end", "4 differs by 6, agreed at -1, reported, 1 reports"},
		"a second miss during the rescan":        {"read:7:10:0 rescan read:9:15:0 move:5:10 end", "10 differs by 5, agreed at 7, open, 0 reports"},
		"a token that rebases":                   {"read:7:1:0 rescan read:8:2:0 end read:9:3:0", "0 differs by 3, agreed at -1, reported, 1 reports"},
		"a reorganisation takes the reading":     {"move:5:10 read:7:10:10 back:5:10", "0 unchecked by 0, agreed at 4, none, 0 reports"},
		"or may have":                            {"read:7:0:0 move:6:10", "10 unchecked by -10, agreed at 7, none, 0 reports"},
		"one above the reading leaves it":        {"move:8:10 read:7:0:0 back:8:10", "0 agrees by 0, agreed at 7, none, 0 reports"},
		"accepting keeps later movements":        {"move:9:1 read:7:10:0 accept", "11 agrees by 0, agreed at 7, none, 0 reports"},
		"and leaves earlier ones out":            {"read:7:10:0 accept move:7:10", "10 agrees by 0, agreed at 7, none, 0 reports"},
		"unsupported doesn't hide a difference":  {"read:7:10:0 unsupported", "0 differs by 10, agreed at -1, open, 0 reports"},
		"unsupported doesn't pass for agreement": {"read:7:0:0 unsupported", "0 unsupported by 0, agreed at 7, none, 0 reports"},
	} {
		b, reports := playBalance(tc.script)
		got := fmt.Sprintf("%s %s by %s, agreed at %d, %s, %d reports", b.Amount, b.Status, b.Difference, b.AgreedHeight, stages[b.Inquiry.Stage], reports)
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestSuspects(t *testing.T) {
	for name, tc := range map[string]struct {
		script  string
		tracked int64
		want    string
	}{
		"from the last agreeing block":    {"read:50:0:0 read:70:1:0", 10, "50 70 true"},
		"or else from the tracking":       {"read:70:1:0", 10, "10 70 true"},
		"never from an accepted block":    {"read:50:1:0 accept read:70:2:1", 10, "51 70 true"},
		"a wallet older than that":        {"read:70:1:0", 71, "70 70 false"},
		"as many blocks as are allowed":   {"read:50:0:0 read:1050:1:0", 10, "50 1050 true"},
		"and one more than that is a lot": {"read:50:0:0 read:1051:1:0", 10, "50 1051 false"},
	} {
		b, _ := playBalance(tc.script)
		if got := fmt.Sprint(b.Suspects(tc.tracked)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
