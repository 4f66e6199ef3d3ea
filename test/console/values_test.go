package console_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/text/encoding/unicode"

	"github.com/chainbell/chainbell/test/harness"
)

const (
	ether = "eip155:1/slip44:60"
	usdc  = "eip155:1/erc20:0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"
)

type payment struct{ address, asset, base string }

// paying is the nth transaction, in block 100. tokens is the JSON of its token references.
func paying(n int, tokens string, payments ...payment) string {
	where := fmt.Sprintf(`"chain_gid":"eip155:1","txid":%q,"created_at":%q`, harness.Txid(n), time.Now().Format(time.RFC3339Nano))
	var activity []string
	for _, p := range payments {
		activity = append(activity, fmt.Sprintf(`{%s,"address":%q,"asset_gid":%q,"direction":"in","delta":{"base":%q},"entry_kind":"token_transfer"}`,
			where, p.address, p.asset, p.base))
	}
	return fmt.Sprintf(`{"item":{%s,"activity":[%s],"details":{"family":"evm","events":[],"is_success":true,"fee":{"base":"0"},`+
		`"block":{"block_hash":%q,"block_height":100}}},"references":{"tokens":%s}}`, where, strings.Join(activity, ","), harness.Block{Height: 100}.Hash(), tokens)
}

func (b *browser) rows() int { return evaluate[int](b, `document.querySelectorAll("tbody tr").length`) }

func (b *browser) followCSS(selector string) {
	b.t.Helper()
	b.leave("follow "+selector, chromedp.Click(chromedp.CSS(selector)))
}

func TestAmountsAreTheCustomersOwnInWholeUnits(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	api, project := in.API(), in.URL+"/p/"+in.ProjectID
	ann, ben, cat := harness.Address(1), harness.Address(2), harness.Address(3)
	api.Subscribe(api.Channel(harness.NewReceiver(t).URL), harness.OnBlock)
	for label, address := range map[string]string{"Ann": ann, "Ben": ben, "Cat": cat} {
		api.Track(label, address)
	}
	contract := "0x" + strings.Repeat("1", 40)
	fake := "eip155:1/erc20:" + contract
	in.Ingest().Publish(
		paying(1, `{}`, payment{ann, ether, "1500000000000000000"}, payment{ben, usdc, "2250000"}, payment{cat, usdc, "3000001"}),
		paying(2, fmt.Sprintf(`{%q:{"gid":%[1]q,"symbol":"USDC","name":"USD Coin","decimals":6}}`, fake), payment{ann, fake, "1000000000"}),
		paying(3, `{}`, payment{ben, "eip155:1/erc20:" + harness.Address(9), "77"}))
	api.Await("/transactions", "items.#", "3")
	api.Await("/notifications", "items.#", "3")
	notification := api.Await("/notifications?txid="+harness.Txid(2), "items.#", "1").Get("items.0.id").Str
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)

	b.follow("Transactions")
	b.see("1.5 ETH", "2.25 USDC", "1000 USDC Not listed", "0x111111…111111", "77 base units")
	b.search(cat)
	b.see("3.000001 USDC", "To Cat", "3 movements in all")
	b.miss("1.5 ETH", "2.25 USDC", "Not listed")
	b.followCSS("td.lead a")
	b.see("1.5 ETH", "2.25 USDC", "3.000001 USDC")
	b.miss("Not listed")
	b.followCSS("a.back")
	b.see("To Cat")
	b.miss("To Ann")
	b.follow("Clear")
	b.search("https://etherscan.io/tx/" + harness.Txid(1) + "#eventlog")
	b.see("Txid\n" + harness.Txid(1))
	b.follow("Transactions")
	b.search(cat[:41])
	b.seeMarked("Txid or address: This looks like a malformed address: it has 39 hex digits after 0x, and an EVM address has 40.")
	for text, rows := range map[string]int{
		ann: 2, strings.ToUpper(cat[2:]): 1, "https://etherscan.io/address/" + ben: 2, "https://etherscan.io/tx/" + harness.Txid(3): 1,
	} {
		b.open(project + "/notifications")
		b.search(text)
		if b.rows() != rows {
			t.Errorf("a search for %s finds %d notifications, want %d", text, b.rows(), rows)
		}
	}
	b.follow("Clear")
	b.search("Ox" + cat[2:])
	b.seeMarked("Txid, address, event or entity id: This looks like a malformed address: it starts with the letter O where 0x has a zero.")
	for _, page := range []string{"/transactions/eip155:1/" + harness.Txid(2), "/notifications/" + notification} {
		b.open(project + page)
		b.see("1000 USDC Not listed", "Check its contract", contract)
	}
}

func TestAnEventOnAChannelIsResentThereAndListsKeepTheirPlace(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t, "--retry-schedule", "1h")
	api, project := in.API(), in.URL+"/p/"+in.ProjectID
	endpoint := harness.NewReceiver(t).Answering(harness.Status(http.StatusBadGateway))
	channel := api.Channel(endpoint.URL + "/hook?token=t0ps3cret")
	api.Must(200, "PATCH", "/channels/"+channel.ID, `{"name":"Ledger events"}`)
	api.Subscribe(channel, `{"kind":"event"}`)
	const events = 27
	for i := range events {
		in.Ingest().Must(202, "POST", "/ingest/events", fmt.Sprintf(`{"projectId":%q,"eventType":"balance.updated","entityType":"balance",
			"entityId":"v%d:BTC","timestamp":"2026-01-02T03:04:05.000Z","data":{"vaultAccountId":"v%[2]d","assetId":"BTC"}}`, in.ProjectID, i))
	}
	api.Await("/notifications?status=failed&limit=100", "items.#", fmt.Sprint(events))
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)

	b.open(project + "/notifications?status=failed")
	b.follow("Older →")
	list := evaluate[string](b, "location.search")
	b.see("Ledger events")
	if to := evaluate[string](b, `document.querySelector('td[data-label="To"]').innerText`); to != "Ledger events" || b.rows() != 2 {
		t.Errorf("the second page has %d rows, sent to %q", b.rows(), to)
	}
	b.followCSS("td.lead a")
	b.see("Sent to\nLedger events", "/hook?token=****")
	b.miss("Outbound endpoint", "t0ps3cret")
	evaluate[bool](b, "(history.back(), true)")
	b.see("← Newest")
	if got := evaluate[string](b, "location.search"); got != list {
		t.Errorf("Back leads to %s, want %s", got, list)
	}
	// The driver loses track of a page that comes out of the browser's cache.
	b.open(project + "/notifications" + list)
	b.followCSS("td.lead a")
	endpoint.Answering(harness.Status(http.StatusOK))
	b.follow("Resend")
	b.see("Delivered", "Attempt 2")
	b.followCSS("a.back")
	if got := evaluate[string](b, "location.search"); got != list || b.rows() != 1 {
		t.Errorf("the way back leads to %s with %d rows, want %s with 1", got, b.rows(), list)
	}

	// The token reaches the endpoint, also after an edit, and no page or answer.
	b.open(project + "/channels/" + channel.ID + "/edit")
	b.fill("Endpoint URL", endpoint.URL+"/moved?token=****")
	b.follow("Save")
	b.follow("Send a test")
	b.see("Delivered")
	if got := endpoint.Expect(events + 2)[events+1].URI; got != "/moved?token=t0ps3cret" {
		t.Errorf("the endpoint was asked for %s", got)
	}
	for _, path := range []string{"/channels", "/channels/" + channel.ID + "/logs"} {
		if answer := api.Must(200, "GET", path, "").Raw; strings.Contains(answer, "t0ps3cret") || !strings.Contains(answer, "token=****") {
			t.Errorf("%s is not masked: %s", path, answer)
		}
	}
}

// marked is the label and the message of each field that the page marks as wrong.
func (b *browser) marked() string {
	return evaluate[string](b, `[...document.querySelectorAll(".field:has([aria-invalid]), .faulty")]
		.map((f) => f.querySelector("label, legend").innerText + ": " + f.querySelector(":scope > .notes .fault").innerText).join("\n")`)
}

func (b *browser) seeMarked(want string) {
	b.t.Helper()
	b.see("Correct what is marked")
	if got := b.marked(); got != want {
		b.t.Errorf("the page marks %q, want %q", got, want)
	}
}

func TestMessagesUseTheFormsWordsAndMarkTheField(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	project := in.URL + "/p/" + in.ProjectID
	in.API().Channel("http://127.0.0.1:9/", `"payload_version":"v1"`)
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)

	b.open(project + "/channels/new")
	b.fill("Endpoint URL", "http://127.0.0.1:9/")
	b.fill("Existing signing secret", "short")
	b.follow("Create channel")
	b.seeMarked("Existing signing secret: Must have at least 16 characters.")

	b.open(project + "/rescans/new?chain_gid=eip155:1&from_height=5")
	b.follow("Start")
	b.seeMarked("Last block: This is required with “First block”.")

	b.open(project + "/subscriptions/new")
	b.tick("Bitcoin")
	b.tick("USDC on Ethereum")
	b.follow("Save")
	b.seeMarked("Assets: USDC is an asset of eip155:1, which is not in “Chains”.")
	b.tick("Bitcoin")
	b.tick("In the mempool")
	b.follow("Save")
	b.seeMarked("Notify when: The channel sends v1, which carries only “Confirmed”, and “In a block” with no blocks on top.")
}

func TestAFilterThatCannotMatchIsNamed(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	in.API().Channel("http://127.0.0.1:9/")
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)
	b.follow("Addresses")
	b.fill("Address", "https://etherscan.io/address/"+harness.Address(1)+"#tokentxns")
	b.follow("Track")
	holds(in.API(), "/addresses", "items.0.value", harness.Address(1))
	for _, tc := range []struct {
		ticks                    []string
		direction, address, want string
	}{
		{[]string{"USDC on Ethereum", "Token transfers", "Fees"}, "in", harness.Address(1), "Active"},
		{[]string{"USDC on Ethereum", "Coin transfers"}, "", "", "“Assets”: USDC moves by “Token transfers”, which “Kinds of movement” leaves out."},
		{[]string{"Fees"}, "in", "", "“Kinds of movement”: fees are always outgoing"},
		{[]string{"BTC on Bitcoin"}, "", harness.Address(1), "BTC needs an address of the bitcoin family, and there is none in “Addresses”."},
		{[]string{"BTC on Bitcoin"}, "", "", "BTC needs an address of the bitcoin family, and there is none that the project tracks."},
	} {
		b.open(in.URL + "/p/" + in.ProjectID + "/subscriptions/new")
		b.tick("In the mempool")
		for _, box := range tc.ticks {
			b.tick(box)
		}
		evaluate[string](b, fmt.Sprintf("[(%s).value = %q, (%s).value = %q].join()", field("Direction"), tc.direction, field("Addresses"), tc.address))
		b.follow("Save")
		row := evaluate[string](b, `document.querySelector("tbody tr").innerText`)
		if !strings.Contains(row, tc.want) || strings.Contains(row, "Check the filter") == (tc.want == "Active") {
			t.Errorf("%q shows %q, want %q", tc.ticks, row, tc.want)
		}
	}
}

func TestAnImportReadsWhatSpreadsheetsSaveAndNamesBadRows(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)
	preview := func(content string) {
		path := filepath.Join(t.TempDir(), "wallets.csv")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		b.open(in.URL + "/p/" + in.ProjectID + "/addresses/import")
		b.do("choose the file", chromedp.SetUploadFiles(field("CSV file"), []string{path}))
		b.follow("Preview")
	}
	sheet := "\"Address\",\"Customer\"\r\n" + harness.Address(1) + ",Zoë\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sheet)
	if err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{utf16, "\ufeff" + sheet} {
		preview(content)
		b.see("Labels from\nCustomer", "1 new", harness.Address(1), "Zoë")
	}
	var rows strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&rows, "%s,Customer %d\n", harness.Address(i), i)
	}
	preview("Address,Customer\nno address yet,Bob\n" + rows.String() + "#N/A,\nTotal,\nOx" + harness.Address(1)[2:] + ",\nbob@example.com,\n")
	b.see("Line 2 ", "Line 5003 ", "Line 5004 ", "Line 5005 the address starts with the letter O", "Line 5006 ")
	holds(in.API(), "/addresses", "items.#", "0")
}

func TestADepositThatRevertsIsFoundByItsAddress(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	api, ann := in.API(), harness.Address(1)
	api.Track("Ann", ann)
	api.Subscribe(api.Channel(harness.NewReceiver(t).URL), harness.OnBlock, `"filter":{"asset_gids":["`+usdc+`"],"min_amount":"2500000"}`)
	block := fmt.Sprintf(`,"block":{"block_hash":%q,"block_height":100}`, harness.Block{Height: 100}.Hash())
	in.Ingest().Publish(strings.Replace(paying(1, `{}`, payment{ann, usdc, "7500000"}), block, "", 1))
	api.Await("/transactions", "items.0.state", "mempool")
	reverted := strings.Replace(paying(1, `{}`, payment{harness.Address(8), ether, "21000"}), `"is_success":true`, `"is_success":false`, 1)
	in.Ingest().Publish(reverted, paying(2, `{}`, payment{ann, usdc, "1000000"}))
	api.Await("/transactions?state=included", "items.#", "2")
	holds(api, "/transactions?direction=in", "items.#", "1")
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)

	b.follow("Transactions")
	b.search(ann)
	b.see("7.5 USDC Tried, not moved\nTo Ann", "Failed", "1 USDC")
	rows, err := csv.NewReader(strings.NewReader(b.download(evaluate[string](b, `document.querySelector("a[download]").href`)))).ReadAll()
	if err != nil || len(rows) != 1+b.rows() {
		t.Fatalf("the list has %d rows, and the export is %q, %v", b.rows(), rows, err)
	}
	tried := rows[slices.IndexFunc(rows, func(row []string) bool { return row[2] == harness.Txid(1) })]
	if got, want := fmt.Sprintf("%q %s", tried[0], tried[8:]), `"" [false `+ann+" Ann "+usdc+" in token_transfer 0 '0 '7500000]"; got != want {
		t.Errorf("the export has %s, want %s", got, want)
	}
	b.open(in.URL + "/p/" + in.ProjectID + "/transactions/eip155:1/" + harness.Txid(2))
	b.see("below its minimum of 2.5 USDC.")
}

func TestAReplayOfPendingNotificationsRepeatsNone(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t)
	api, release := in.API(), make(chan struct{})
	endpoint := harness.NewReceiver(t).Answering(func(_ http.ResponseWriter, r *http.Request, _ harness.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	channel := "/channels/" + api.Watch(harness.Address(1), endpoint.URL, `"max_in_flight":1`).ID
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)
	b.open(in.URL + "/p/" + in.ProjectID + channel + "/replay")
	if offered := evaluate[string](b, fmt.Sprintf("[...(%s).options].map((o) => o.value).join()", field("Status"))); offered != "dead,failed,delivered" {
		t.Errorf("the form offers %s", offered)
	}
	in.Ingest().Publish(harness.Deposits(0, 10, harness.Address(1))...)
	api.Await("/notifications?status=pending", "items.#", "10")
	answer := api.Must(202, "POST", channel+"/actions/replay", `{"status":"pending"}`)
	if answer.Get("accepted").Int() != 0 || answer.Get("warnings.#").Int() != 1 {
		t.Errorf("the replay was answered with %s", answer.Raw)
	}
	close(release)
	api.Await("/notifications?status=delivered", "items.#", "10")
	in.Settle()
	endpoint.Expect(10)
}
