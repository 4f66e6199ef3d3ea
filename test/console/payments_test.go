package console_test

import (
	"bytes"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	qr "github.com/piglig/go-qr"

	"github.com/chainbell/chainbell/test/harness"
)

// scan reads the QR code from a picture of the page, as a phone's camera would.
func (b *browser) scan(name string) string {
	b.t.Helper()
	picture := get(b, "photograph the code", chromedp.Screenshot(chromedp.CSS("#qr")))
	if dir := os.Getenv("CHAINBELL_SCREENSHOTS"); dir != "" {
		if err := os.WriteFile(filepath.Join(dir, "qr-"+name+".png"), picture, 0o600); err != nil {
			b.t.Fatal(err)
		}
	}
	image, err := png.Decode(bytes.NewReader(picture))
	if err != nil {
		b.t.Fatal(err)
	}
	text, err := qr.Decode(image)
	if err != nil {
		b.t.Fatalf("the code of %s is unreadable: %v", name, err)
	}
	return text
}

func TestThePayersPage(t *testing.T) {
	t.Parallel()
	const (
		usdc    = "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"
		bitcoin = "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"
		solana  = "9WzDXwBbmkg8ZTbNMqUxvQRAyrZzDsGYdLVL9zYtAWWM"
		tron    = "TLa2f6VPqDgRE67v1736s7bJ8Ray5wYjU7"
		markup  = `<img src=x> & "7"`
	)
	chromium, in := findChromium(t), harness.Serve(t)
	api := in.API()
	api.Track("private label", harness.Address(1), harness.Address(2), bitcoin, solana, tron)
	create := func(address, asset, amount, memo string) string {
		body := fmt.Sprintf(`{"address":%q,"asset_gid":%q,"amount":%q,"memo":%q,"expires_at":%q,"metadata":{"a":"private note"}}`,
			address, asset, amount, memo, time.Now().Add(30*time.Minute).Format(time.RFC3339))
		return api.Must(201, "POST", "/invoices", body).Get("item.payment_url").Str
	}
	b := openBrowser(t, chromium, in.URL)
	b.do("take a phone", chromedp.EmulateViewport(375, 800))

	for _, tc := range []struct {
		name, address, asset, memo, code string
		texts                            []string
	}{
		{
			"token", harness.Address(2), "eip155:1/erc20:" + usdc, "",
			"ethereum:" + usdc + "@1/transfer?address=" + harness.Address(2) + "&uint256=1500000", []string{"Pay 1.5 USDC", "on Ethereum", usdc},
		},
		{
			"bitcoin", bitcoin, "bip122:000000000019d6689c085ae165831e93/slip44:0", "order 7",
			"bitcoin:" + bitcoin + "?amount=0.015", []string{"Pay 0.015 BTC", "on Bitcoin", "The code doesn't carry it"},
		},
		{
			"solana", solana, "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp/slip44:501", markup,
			"solana:" + solana + "?amount=0.0015&memo=%3Cimg%20src%3Dx%3E%20%26%20%227%22", []string{"Pay 0.0015 SOL", "on Solana", markup},
		},
		{"tron", tron, "tron:mainnet/slip44:195", "", tron, []string{"Pay 1.5 TRX", "on Tron"}},
	} {
		b.open(create(tc.address, tc.asset, "1500000", tc.memo))
		b.see(append(tc.texts, tc.address, "Waiting for payment")...)
		if got := b.scan(tc.name); got != tc.code {
			t.Errorf("the code of %s says %s, want %s", tc.name, got, tc.code)
		}
		if link := evaluate[string](b, `document.getElementById("wallet")?.href ?? document.getElementById("address").textContent`); link != tc.code {
			t.Errorf("the link of %s is %s, want %s", tc.name, link, tc.code)
		}
		if strings.Contains(evaluate[string](b, "document.documentElement.outerHTML"), "private") {
			t.Errorf("the page of %s has the label or the metadata", tc.name)
		}
	}

	b.open(create(harness.Address(1), "eip155:1/slip44:60", "3", ""))
	b.inspect("payer")
	if left := evaluate[string](b, `document.getElementById("left").textContent`); !regexp.MustCompile(`^(2\d:\d\d|30:00)$`).MatchString(left) {
		t.Errorf("the time left is %q", left)
	}
	b.do("copy the address", chromedp.Click(chromedp.CSS(`[aria-label="Copy the address"]`)))
	if copied := evaluate[string](b, "getSelection().toString()"); copied != harness.Address(1) {
		t.Errorf("copying took %q", copied)
	}

	// The page is never loaded again from here on.
	in.Ingest().Publish(harness.Deposit(1, harness.Address(1)))
	b.see("Underpaid", "Pay 0.000000000000000002 ETH")
	if got, want := b.scan("rest"), "ethereum:"+harness.Address(1)+"@1?value=2"; got != want {
		t.Errorf("the code for the rest says %s, want %s", got, want)
	}
	in.Ingest().Publish(harness.Deposits(2, 4, harness.Address(1))...)
	in.Ingest().Heads(harness.Heads("", 100, 112)...)
	b.see("Payment confirmed")
	b.miss(harness.Address(1), "Open in wallet")

	b.open(in.URL + "/pay/guess")
	b.see("There is no such invoice")
}

func TestInvoicesAndPayoutsInTheConsole(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	in.API().Track("till", harness.Address(1))
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)
	b.follow("Invoices")
	b.follow("New invoice")
	b.inspect("invoice-form")
	b.do("choose ether", chromedp.SetValue(field("Asset"), "eip155:1/slip44:60"))
	b.fill("Amount", "1,5")
	b.fill("Address", harness.Address(1))
	b.follow("Create")
	b.see("with no commas")
	b.fill("Amount", "1.5")
	b.follow("Create")
	b.see("1.5 ETH", "Pending")
	in.API().Await("/invoices", "items.#.amount", `["1500000000000000000"]`)

	in.Ingest().Publish(strings.Replace(harness.Deposit(1, harness.Address(1)), `"base":"1"`, `"base":"250000000000000000"`, 1))
	in.API().Await("/invoices", "items.0.status", "underpaid")
	b.follow("Invoices")
	b.see("Underpaid", "0.25 ETH")
	b.follow("1.5 ETH")
	b.see("Included", "0.25 ETH")
	b.inspect("invoice")
	b.confirm("Cancel invoice")
	b.see("The invoice is cancelled.")

	b.follow("Payouts")
	b.follow("Register a payout")
	b.inspect("payout-form")
	b.do("choose the chain", chromedp.SetValue(field("Chain"), harness.Ethereum))
	b.fill("Txid", harness.Txid(9))
	b.fill("Reference", "<b>withdrawal</b> 9")
	b.fill("Sender", harness.Address(1))
	b.fill("Nonce", "0")
	b.follow("Register")
	b.see("Unseen", "nonce 0", "<b>withdrawal</b> 9")
}
