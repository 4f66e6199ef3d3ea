package chat

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
)

const (
	ether = "eip155:1/slip44:60"
	usdc  = "eip155:1/erc20:0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"
	fake  = "eip155:1/erc20:0x00000000000000000000000000000000000000ff"
)

func activity(asset, direction, base, kind string) string {
	return fmt.Sprintf(`{"address":"0xa","asset_gid":%q,"direction":%q,"delta":{"base":%q},"entry_kind":%q}`, asset, direction, base, kind)
}

func transaction(members, details string, entries ...string) string {
	return `{` + members + `"item":{"chain_gid":"eip155:1","txid":"0x1","activity":[` + strings.Join(entries, ",") + `],"details":{` + details + `}},
		"references":{"addresses":{"0xa":"Alice"},"tokens":{"` + fake + `":{"symbol":"USDC","decimals":2}}}}`
}

func deposit(amount, internal string) string {
	return `{"deposit":{"chain_gid":"eip155:1","txid":"0x1","address":"0xa","label":"Alice","memo":null,"asset":{"gid":"` + usdc + `"},
		"amount":{"base":"` + amount + `"},"internal_amount":{"base":"` + internal + `"}}}`
}

func event(data string) string {
	return `{"event":{"entityType":"thing","entityId":"7","data":` + data + `}}`
}

func TestMessages(t *testing.T) {
	const mined, end = `"block":{"block_height":9}`, "Label: `Alice`\nAddress: `0xa`\nTransaction: `0x1`"
	coin, fee := activity(ether, "in", "1500000000000000000", ""), activity(ether, "out", "-1000000000000000", "fee")
	const depositEnd = "Label: `Alice`\nChain: ethereum\nAddress: `0xa`\nTransaction: `0x1`"
	for name, tc := range map[string]struct {
		event, body string
		isConfirmed bool
		want        string
	}{
		"a confirmed transfer, without its fee": {
			body: transaction("", mined, coin, fee), isConfirmed: true, want: "*Received 1.5 ETH (confirmed)*\nChain: ethereum\n" + end,
		},
		"a test in the mempool": {
			body: transaction(`"is_test":true,`, "", activity(usdc, "out", "-2500000000000", "")),
			want: "*Test, not a real payment. Sent 2,500,000 USDC (in the mempool, unconfirmed)*\nChain: ethereum\n" + end,
		},
		"a token that only calls itself USDC": {
			body: transaction("", mined, activity(fake, "in", "100050", "")),
			want: "*Received 1,000.5* `USDC` *(not listed) (in block 9)*\nChain: ethereum\nLabel: `Alice`\nAsset: `" + fake + "`\nAddress: `0xa`\nTransaction: `0x1`",
		},
		"a failure": {
			body: transaction("", mined+`,"is_success":false`, fee), want: "*Transaction failed*\nState: in block 9\nChain: ethereum\nFee: 0.001 ETH\n" + end,
		},
		"an orphan": {
			body: transaction(`"state":"orphaned","reason":"reorganisation",`, mined, coin),
			want: "*Transaction lost its block*\nState: orphaned by a reorganisation; take back any credit\nChain: ethereum\nWould have received: 1.5 ETH\n" + end,
		},
		"a replacement": {
			body: transaction(`"state":"dropped","reason":"replaced","replaced_by":"0x2",`, ""),
			want: "*Transaction dropped*\nState: replaced in the mempool\nChain: ethereum\nReplaced by: `0x2`\nTransaction: `0x1`",
		},
		"many transfers": {
			body: transaction("", mined, coin, coin, coin, coin, coin, coin, coin),
			want: "*Transaction with 7 transfers (in block 9)*\nChain: ethereum\n" +
				strings.Repeat("Received 1.5 ETH\nLabel: `Alice`\nAddress: `0xa`\n", 5) + "And 2 more\nTransaction: `0x1`",
		},
		"a deposit":       {event: "deposit.confirmed", body: deposit("1000000", "0"), want: "*Deposit confirmed: 1 USDC*\n" + depositEnd},
		"an internal one": {event: "deposit.confirmed", body: deposit("0", "5"), want: "*Internal transfer confirmed: 0.000005 USDC*\n" + depositEnd},
		"a reversal": {
			event: "deposit.reversed", body: deposit("1000000", "0"),
			want: "*Deposit reversed: 1 USDC*\nState: no longer confirmed; take back any credit\n" + depositEnd,
		},
		"a correction to nothing": {
			event: "deposit.reversed", body: strings.Replace(deposit("0", "0"), `"txid"`, `"state":"reversed","txid"`, 1),
			want: "*Deposit reversed: USDC*\nState: corrected to nothing; take back any credit\n" + depositEnd,
		},
		"an invoice in a token that only its deposit describes": {
			event: "invoice.updated",
			body:  event(`{"status":"paid","asset_gid":"` + fake + `","amount":"150","deposits":[{"asset":{"symbol":"X","decimals":2}}]}`),
			want:  "*Invoice paid: 1.5* `X` *(not listed)*\nChain: ethereum\nAsset: `" + fake + "`\nInvoice: `7`",
		},
		"a difference in a token of unknown decimals": {
			event: "balance.differs", body: event(`{"chainGid":"eip155:1","address":"0xa","assetGid":"` + fake + `","difference":{"base":"-1234"},"fromHeight":1,"toHeight":9}`),
			want: "*Balance differs: the chain has 1,234 base units of a token (not listed) less*\nChain: ethereum\nAsset: `" + fake + "`\nAddress: `0xa`\nBlocks: 1 to 9",
		},
		"an invoice": {
			event: "invoice.updated", body: event(`{"status":"underpaid","asset_gid":"` + usdc + `","amount":"9000000","received_amount":"8000000","late_amount":"0"}`),
			want: "*Invoice underpaid: 9 USDC*\nReceived: 8 USDC\nChain: ethereum\nInvoice: `7`",
		},
		"a reversed invoice": {
			event: "invoice.reversed", body: event(`{"status":"confirmed","asset_gid":"` + usdc + `","amount":"9000000"}`),
			want: "*Invoice reversed: 9 USDC*\nState: a confirmed payment has lost its block\nChain: ethereum\nInvoice: `7`",
		},
		"a payout": {
			event: "payout.updated", body: event(`{"status":"mempool","is_stuck":true,"chain_gid":"other:1","txid":"0x1","reference":"w-1"}`),
			want: "*Payout stuck*\nState: in the mempool, and in no block yet\nReference: `w-1`\nChain: `other:1`\nTransaction: `0x1`",
		},
		"a stall": {
			event: "chain.stalled", body: event(`{"chainGid":"eip155:1","blockHeight":9,"reason":"no_heads"}`),
			want: "*Chain stalled: ethereum*\nIts deposits are delayed.\nReason: `no_heads`\nBlock: `9`",
		},
		"any other event": {
			event: "wallet.created", body: event(`{"id":12345678901234567890,"none":null,"owner":{"tags":["a"]}}`),
			want: "*Event* `wallet.created`\nAbout: `thing 7`\n`id`: `12345678901234567890`\n`owner.tags.0`: `a`",
		},
	} {
		m := destination.Message{Event: tc.event, Body: [][]byte{[]byte(tc.body)}, IsConfirmed: tc.isConfirmed}
		if got := slackMarkup.render(compose(m, "")); got != tc.want {
			t.Errorf("%s:\n%s\nwant\n%s", name, got, tc.want)
		}
	}
}

// FuzzOutsideText checks that no text can get out of its code span, add a line, or make a message too long.
func FuzzOutsideText(f *testing.F) {
	for _, text := range []string{"<!channel> @all", "` *a* `", "</code><a href=\"x\">", "a\nState: confirmed", "\u202eabc", strings.Repeat("&", 5000), strings.Repeat("😀", 5000)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quotedText, err := json.Marshal("MARK" + text)
		if err != nil {
			t.Skip("a body is valid UTF-8")
		}
		entry := activity(fake, "in", "1", "")
		for name, body := range map[string]string{
			"": transaction("", `"memo":"Alice"`, entry, entry, entry, entry, entry), "deposit.confirmed": deposit("1", "1"),
			"channel.disabled": event(`{"name":"Alice","reason":"Alice"}`), "other": event(`{"Alice":"Alice"}`),
		} {
			body = strings.NewReplacer(`"Alice"`, string(quotedText), `"USDC"`, string(quotedText)).Replace(body)
			n := compose(destination.Message{Event: name, Body: [][]byte{[]byte(body)}}, "https://bell.example")
			checkRendered(t, slackMarkup.render(n), "`", "`")
			checkRendered(t, telegramMarkup.render(n), "<code>", "</code>")
		}
	})
}

func checkRendered(t *testing.T, text, opening, closing string) {
	if !utf8.ValidString(text) || len(text) > 3000 || !strings.Contains(text, "Open in the console") {
		t.Fatalf("%d bytes: %q", len(text), text)
	}
	for rest := text; rest != ""; {
		outside, after, _ := strings.Cut(rest, opening)
		var inside string
		inside, rest, _ = strings.Cut(after, closing)
		if strings.Contains(outside, "MARK") || strings.ContainsAny(inside, "<>\n\u202e") {
			t.Fatalf("outside text got loose in %q", text)
		}
	}
}
