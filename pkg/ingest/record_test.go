package ingest

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/recordings"
)

// padded returns a transaction record of exactly size bytes.
func padded(size int) RawTransaction {
	const start, end = `{"item":{"chain_gid":"eip155:1"},"pad":"`, `"}`
	return RawTransaction(start + strings.Repeat("x", size-len(start)-len(end)) + end)
}

func TestMainnetRecordsRoundTrip(t *testing.T) {
	for file, want := range map[string]struct {
		count  int
		record func() Record
	}{
		"transactions.jsonl": {298, func() Record { return new(Transaction) }},
		"heads.jsonl":        {2, func() Record { return new(Head) }},
	} {
		data := recordings.Mainnet(t, file)
		lines := bytes.Split(bytes.TrimSpace(data), []byte("\n"))
		if len(lines) != want.count {
			t.Fatalf("%s has %d records; want %d", file, len(lines), want.count)
		}
		for _, line := range lines {
			record := want.record()
			if err := json.Unmarshal(line, record); err != nil {
				t.Fatal(err)
			}
			if got, err := encode(record); err != nil || !bytes.Equal(got.json, line) {
				t.Fatalf("encode() = %s, %v; want %s", got.json, err, line)
			}
		}
	}
}

func TestEncode(t *testing.T) {
	at := time.Date(2026, 1, 2, 4, 4, 5, 600_000_999, time.FixedZone("", 3600))
	for name, tc := range map[string]struct {
		record Record
		want   string
	}{
		"a bare transaction has lists, and no block or EVM fields": {
			Transaction{Item: Item{ChainGID: "tron:mainnet", TxID: "<&>", Details: Details{Family: "tron", Fee: Amount{Base: "0"}}}},
			`{"item":{"chain_gid":"tron:mainnet","txid":"<&>","created_at":"0001-01-01T00:00:00Z","activity":[],` +
				`"details":{"family":"tron","events":[],"is_success":false,"fee":{"base":"0"}}}}`,
		},
		"a finalized height of zero is kept": {
			Head{ChainGID: "eip155:1", BlockHash: "b", ParentHash: "a", FinalizedHeight: new(uint64(0))},
			`{"chain_gid":"eip155:1","block_height":0,"block_hash":"b","parent_hash":"a","finalized_height":0}`,
		},
		"an event's time is UTC with milliseconds": {
			Event{ProjectID: "p", EventType: "t", EntityType: "k", EntityID: "i", Timestamp: at, Data: []byte(`{"n":1.10}`)},
			`{"projectId":"p","eventType":"t","entityType":"k","entityId":"i","data":{"n":1.10},"timestamp":"2026-01-02T03:04:05.600Z"}`,
		},
		"raw JSON is untouched": {RawEvent("{\n \"n\": 1e3}"), "{\n \"n\": 1e3}"},
		"the largest record":    {padded(MaxRecordBytes), string(padded(MaxRecordBytes))},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := encode(tc.record); err != nil || string(got.json) != tc.want {
				t.Errorf("encode() = %.400s, %v; want %.400s", got.json, err, tc.want)
			}
		})
	}
}

func TestEncodeRefuses(t *testing.T) {
	for want, record := range map[string]Record{
		"is nil":               nil,
		"over 768 KiB":         padded(MaxRecordBytes + 1),
		`"" is not a CAIP-2`:   RawTransaction(`{}`),
		`"eip155:1.>" is not`:  Head{ChainGID: "eip155:1.>"},
		"after top-level":      RawHead(`{"chain_gid":"eip155:1"},{}`),
		"cannot unmarshal arr": RawEvent(`[]`),
		"no timestamp":         Event{},
	} {
		if _, err := encode(record); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("encode() = %v; want %q", err, want)
		}
	}
}
