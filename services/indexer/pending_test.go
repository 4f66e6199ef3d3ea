package indexer

import (
	"strings"
	"testing"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

func TestPendingFindsDrops(t *testing.T) {
	// A step is what happens, a txid, and what that spends.
	for steps, want := range map[string]string{
		"seen a 1; mined a 1; evict a":              "",
		"seen a 1; mined b 1":                       "a>b",
		"seen a 1; seen b 1; mined b 1":             "a>b",
		"seen a 1; seen b 1; mined a 1":             "a>b b>a",
		"seen a 1 2; mined b 1; mined c 2; evict a": "a>b",
		"seen a 1; evict a":                         "a>",
		"mined b 1; seen a 1":                       "a>b",
		"mined b 1; polls -; seen a 1":              "",
		"mined a 1; seen a 1; evict a":              "",
		"mined b 1; reorganised -; seen a 1":        "",
		"seen a 1; cancels b 1; mined c 1":          "a>b",
	} {
		p := newPending()
		var polledAfter uint64
		for step := range strings.SplitSeq(steps, ";") {
			words := strings.Fields(step)
			tx := source.NewTransaction("", "", words[1], nil, 0)
			tx.Spends = words[2:]
			switch words[0] {
			case "seen":
				tx.In("", "", "", "1")
				fallthrough
			case "cancels": // with no activity
				p.seen([]source.Transaction{tx}, polledAfter)
			case "polls":
				polledAfter = p.blocks.Load()
			case "mined":
				p.mined([]source.Transaction{tx})
			case "evict":
				p.evict(words[1:])
			default:
				p.reorganised()
			}
		}
		var got []string
		for _, drop := range p.takeDrops() {
			got = append(got, drop.TxID+">"+drop.ReplacedBy)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: dropped %v; want %s", steps, got, want)
		}
	}
}
