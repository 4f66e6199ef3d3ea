package console

import (
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/broker"
)

func TestTheOverviewShowsEachChainsCoverageUnderItsOwnName(t *testing.T) {
	n := setup(t).tenant("acme")
	now := time.Now()
	journal := func(gid string, from, tip uint64, madeAt time.Time, gaps ...*pb.Gap) {
		status := &pb.ChainStatus{
			Tip: &pb.Block{Hash: "tip", Height: tip}, TipAt: now.UnixNano(), TipBlockTime: madeAt.UnixNano(),
			Coverage: &pb.Coverage{FromHeight: from, ToHeight: tip, Gaps: gaps},
		}
		check(n.broker.Publish(t.Context(), broker.Message{Subject: broker.SubjectJournal(gid), Body: &pb.ChainUpdate{Status: status}}))
	}
	journal("eip155:1", 10, 500, now,
		&pb.Gap{FromHeight: 12, ToHeight: 12, Reason: pb.GapReason_GAP_REASON_NO_TRACES},
		&pb.Gap{FromHeight: 15, ToHeight: 16, Reason: pb.GapReason_GAP_REASON_SKIPPED},
		&pb.Gap{FromHeight: 21, ToHeight: 119, Reason: pb.GapReason_GAP_REASON_UNREAD})
	journal("bip122:000000000019d6689c085ae165831e93", 700, 800, now)
	journal("tron:mainnet", 30, 40, now.Add(-time.Hour))

	_, card, _ := strings.Cut(n.signedIn(n.APIKey).get(n.base).want(200).body, `id="chains"`)
	rows := map[string]string{}
	for _, row := range strings.Split(card, "<li>")[1:] {
		words := strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(row, " "))
		rows[words[0]] = strings.Join(words, " ")
	}
	for name, wanted := range map[string][]string{
		"Ethereum": {
			"after 12 blocks", "Block 500", "from block 10 to 500, with 3 gaps", "Block 12: read without traces",
			"Blocks 15 to 16: skipped", "Blocks 21 to 119: unread", "chainbell blockchains skip eip155:1 --from 21 --to 119",
		},
		"Bitcoin": {"after 5 blocks", "Block 800", "from block 700 to 800, with no gaps"},
		"Tron":    {"Stalled", "Block 40", "Its indexer or node is behind"},
		"Solana":  {"Not connected"},
	} {
		for _, text := range wanted {
			if !strings.Contains(strings.ToLower(rows[name]), strings.ToLower(text)) {
				t.Errorf("%s lacks %q in %q", name, text, rows[name])
			}
		}
	}
}

func TestAGapLimitIsRaised(t *testing.T) {
	n := setup(t).tenant("acme")
	b, form := n.signedIn(n.APIKey), n.base+"/xpubs/"+n.xpub+"/edit"
	b.get(form).want(200, `value="1"`)
	b.post(form, url.Values{"gap_limit": {"30"}}).want(303)
	b.get(n.base+"/xpubs").want(200, "30 receiving", "30 past the last one used")
	b.post(form, url.Values{"gap_limit": {"29"}}).want(400, beside("gap_limit", "Can only be raised from 30"))
}

func TestAnAddressIsHandedOut(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	const litecoin = "bip122:12a765e31ffd4059bada1e25190f6e98"
	form := url.Values{"value": {"wpkh(" + accountKey + "/0/*)"}, "chain_gid": {litecoin}, "gap_limit": {"2"}}
	b.get(n.base+"/xpubs/new").want(200, litecoin)
	b.post(n.base+"/xpubs/new", form).want(303)
	key := n.base + "/xpubs/" + api[model.List[model.Xpub]](n.replica, n.APIKey, "GET /xpubs", "").Items[0].ID

	b.post(key+"/edit", url.Values{"gap_limit": {"2"}, "next_index": {"7"}}).want(303)
	b.post(key+"/edit", url.Values{"gap_limit": {"2"}, "next_index": {"6"}}).want(400, beside("next_index", "Can only be raised from 7"))
	shown := b.post(key+"/next", url.Values{"label": {"customer 42"}}).want(303).header.Get("Location")
	b.get(shown).want(200, "Handed out ltc1q", "at 0/7", "customer 42").without("Stop tracking")
	b.get(n.base+"/xpubs").want(200, "10 receiving", "the next is 0/8")
}
