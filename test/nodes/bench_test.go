package nodes_test

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/recordings"
)

// A template is an answer in which each ~ stands for the block's number in 8 digits, and each ^ for its parent's. So
// every block and transaction has its own hash, and the node spends little of the cores that it shares.
type template []string

func newTemplate(text string) (t template) {
	text = result(strings.NewReplacer("\n", "").Replace(text))
	for {
		at := strings.IndexAny(text, "~^")
		if at < 0 {
			return append(t, text)
		}
		t, text = append(t, text[:at], text[at:at+1]), text[at+1:]
	}
}

func (t template) size() int { return len(strings.Join(t, "")) }

func (t template) write(w http.ResponseWriter, number uint64) {
	out := bufio.NewWriterSize(w, 128<<10)
	marks := map[string]string{"~": fmt.Sprint(number), "^": fmt.Sprint(number - 1)}
	for i, piece := range t {
		if i%2 == 1 {
			piece = marks[piece]
		}
		_, _ = out.WriteString(piece)
	}
	_ = out.Flush()
}

// firstBlock has 8 digits, as all the later ones do.
const firstBlock = 20_000_000

// marked makes a hash the block's own.
func marked(hash, mark string) string { return hash[:len(hash)-8] + mark }

func unmarked(text string) string { return strings.NewReplacer("~", "-", "^", "-").Replace(text) }

var syncedAnswers = map[string]string{"eth_syncing": "false", "getblockchaininfo": `{"initialblockdownload":false}`, "getHealth": `"ok"`}

// replay times `serve` from its node's first block until the pipeline has applied the last head, with some of the
// blocks' addresses tracked and delivered.
func replay(b *testing.B, family, gid string, blocks uint64, latency time.Duration, tracked []string, answer func(http.ResponseWriter, call, uint64)) {
	open := make(chan struct{})
	url := serveNode(b, func(w http.ResponseWriter, r *http.Request, c call) {
		select {
		case <-open:
			time.Sleep(latency)
			if synced, isAsked := syncedAnswers[c.method]; isAsked {
				fmt.Fprint(w, result(synced))
				return
			}
			answer(w, c, firstBlock+blocks-1)
		case <-r.Context().Done():
		}
	})
	in, receiver := harness.Serve(b, "--node", family+"="+url, "--"+family+"-from-block", fmt.Sprint(firstBlock)), harness.NewReceiver(b)
	in.API().Track("deposits", tracked...)
	in.API().Subscribe(in.API().Channel(receiver.URL), harness.OnBlock)
	b.ResetTimer()
	close(open)
	for deadline := time.Now().Add(3 * time.Minute); in.Ingest().Do("GET", "/ingest/heads/"+gid, "").Get("item.block_height").Uint() != firstBlock+blocks-1; {
		time.Sleep(100 * time.Millisecond)
		if time.Now().After(deadline) {
			b.Fatal("the backfill did not finish")
		}
	}
	b.StopTimer()
	receiver.Await(int(blocks))
	b.ReportMetric(float64(blocks)/b.Elapsed().Seconds(), "blocks/s")
	b.ReportMetric(float64(len(receiver.Requests()))/float64(blocks), "webhooks/block")
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", in.Serve.PID())); err == nil {
		b.ReportMetric(must(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64))*1024/1e6, "peak-MB")
	}
}

func BenchmarkEthereum(b *testing.B) {
	recorded := gjson.ParseBytes(recordings.Read(b, "ethereum-17053184"))
	hash := recorded.Get("block.hash").Str
	pairs := []string{hash, marked(hash, "~"), recorded.Get("block.parentHash").Str, marked(hash, "^")}
	for _, txid := range recorded.Get("block.transactions.#.hash").Array() {
		pairs = append(pairs, txid.Str, marked(txid.Str, "~"))
	}
	answers := map[string]template{}
	for method, field := range map[string]string{"eth_getBlockReceipts": "receipts", "debug_traceBlockByHash": "traces"} {
		answers[method] = newTemplate(strings.NewReplacer(pairs...).Replace(unmarked(recorded.Get(field + "|@ugly").Raw)))
	}
	block := strings.NewReplacer(pairs...).Replace(recorded.Get("block|@ugly").Raw)
	tracked := []string{recorded.Get("block.transactions.1.from").Str, recorded.Get("block.transactions.60.from").Str}
	answer := func(w http.ResponseWriter, c call, latest uint64) {
		arg := c.params.Get("0").Str
		number, err := strconv.ParseUint(arg, 0, 64)
		if err != nil && len(arg) == len(hash) {
			number = must(strconv.ParseUint(arg[len(arg)-8:], 10, 64))
		}
		number = cmp.Or(number%(1<<32), latest)
		switch c.method {
		case "eth_chainId":
			fmt.Fprint(w, result(`"0x1"`))
		case "eth_call": // as a number it is 18, and as text it is read as a name
			word := map[bool]string{true: fmt.Sprintf("%064x", 18), false: "544b4e" + strings.Repeat("0", 58)}[c.params.Get("0.data").Str == "0x313ce567"]
			fmt.Fprint(w, result(`"0x`+word+`"`))
		case "eth_getBlockByNumber":
			newTemplate(strings.Replace(block, `"number":"0x1043600"`, fmt.Sprintf(`"number":"%#x"`, number), 1)).write(w, number)
		default:
			answers[c.method].write(w, number)
		}
	}
	b.Run("local", func(b *testing.B) { replay(b, "evm", "eip155:1", 400, 0, tracked, answer) })
	b.Run("100ms", func(b *testing.B) { replay(b, "evm", "eip155:1", 200, 100*time.Millisecond, tracked, answer) })
}

// BenchmarkBitcoin fills a block with 8 copies of the recorded one's transactions, as verbosity 3 gives them.
func BenchmarkBitcoin(b *testing.B) {
	recorded := gjson.ParseBytes(recordings.Read(b, "bitcoin-200000"))
	spent := map[string]string{}
	for _, tx := range recorded.Get("spent").Array() {
		spent[tx.Get("txid").Str+tx.Get("vout.0.n").Raw] = tx.Get("vout.0|@ugly").Raw
	}
	var txs []string
	for round := range 8 {
		for _, tx := range recorded.Get("block.tx").Array()[min(round, 1):] {
			var inputs []string
			for _, in := range tx.Get("vin|@ugly").Array() {
				inputs = append(inputs, fmt.Sprintf(`%s,"prevout":%s}`, strings.TrimSuffix(in.Raw, "}"), cmp.Or(spent[in.Get("txid").Str+in.Get("vout").Raw], "null")))
			}
			txs = append(txs, fmt.Sprintf(`{"txid":"%d%s","vin":[%s],"vout":%s,"hex":%s}`,
				round, marked(tx.Get("txid").Str[1:], "~"), strings.Join(inputs, ","), tx.Get("vout|@ugly").Raw, tx.Get("hex").Raw))
		}
	}
	const genesis = "000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f"
	block := newTemplate(fmt.Sprintf(`{"hash":%q,"previousblockhash":%q,"height":~,"time":%d,"tx":[%s]}`, marked(genesis, "~"), marked(genesis, "^"), started, strings.Join(txs, ",")))
	b.Logf("%d transactions in %d bytes", len(txs), block.size())
	tracked := []string{recorded.Get("block.tx.5.vout.0.scriptPubKey.addresses.0").Str}
	replay(b, "bitcoin", "bip122:"+genesis[:32], 40, 0, tracked, func(w http.ResponseWriter, c call, latest uint64) {
		switch arg := c.params.Get("0"); {
		case c.method == "getblockcount":
			fmt.Fprint(w, result(fmt.Sprint(latest)))
		case c.method == "getblock":
			block.write(w, must(strconv.ParseUint(arg.Str[56:], 10, 64)))
		case arg.Uint() == 0:
			fmt.Fprint(w, result(`"`+genesis+`"`))
		case arg.Uint() == forkHeight:
			fmt.Fprint(w, result(`"`+bitcoinsBlock+`"`))
		default:
			fmt.Fprint(w, result(`"`+marked(genesis, arg.Raw)+`"`))
		}
	})
}

// BenchmarkSolana fills a block with the recorded parsed transactions: 1,000 votes and 400 others.
func BenchmarkSolana(b *testing.B) {
	recorded := gjson.ParseBytes(recordings.Read(b, "solana-blocks"))
	others := []string{"block_v2.transactions.3", "block_v2.transactions.6", "block_v2.transactions.7", "block_new_token_account.transactions.0", "block_241043141_v2.transactions.0"}
	var txs []string
	for i := range 1400 {
		path := "block_v2.transactions.0"
		if i >= 1000 {
			path = others[i%len(others)]
		}
		tx := unmarked(recorded.Get(path + "|@ugly").Raw)
		tx = strings.Replace(tx, gjson.Get(tx, "transaction.signatures.0").Str, fmt.Sprintf("S%x%015d~", sha256.Sum256(nil), i), 1)
		if i == 1000 {
			tx = strings.Replace(tx, gjson.Get(tx, "transaction.message.accountKeys.0.pubkey").Str, solanaWallet, 1)
		}
		txs = append(txs, tx)
	}
	const genesis = "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d"
	block := newTemplate(fmt.Sprintf(`{"blockhash":%q,"previousBlockhash":%q,"parentSlot":^,"blockHeight":~,"blockTime":%d,"transactions":[%s]}`,
		marked(genesis, "~"), marked(genesis, "^"), started, strings.Join(txs, ",")))
	b.Logf("%d transactions in %d bytes", len(txs), block.size())
	replay(b, "solana", "solana:"+genesis[:32], 120, 0, []string{solanaWallet}, func(w http.ResponseWriter, c call, latest uint64) {
		switch c.method {
		case "getGenesisHash":
			fmt.Fprint(w, result(`"`+genesis+`"`))
		case "getSlot":
			fmt.Fprint(w, result(fmt.Sprint(latest)))
		default:
			block.write(w, c.params.Get("0").Uint())
		}
	})
}
