package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"
)

// MaxRecordBytes is the most JSON that Chainbell takes as one record.
const MaxRecordBytes = 768 << 10

// ErrRecordTooLarge is a record over [MaxRecordBytes].
var ErrRecordTooLarge = errors.New("the record is over 768 KiB")

// Record is a [Transaction], [Head], [Drop] or [Event], or a [RawTransaction], [RawHead] or [RawEvent].
type Record interface {
	encode() (encoded, error)
}

// Head reports a block. Publish one for every block, after its transactions. Its parent is the head before it.
type Head struct {
	ChainGID        string  `json:"chain_gid"`
	BlockHeight     uint64  `json:"block_height"`
	BlockHash       string  `json:"block_hash"`
	ParentHash      string  `json:"parent_hash"`
	FinalizedHeight *uint64 `json:"finalized_height,omitempty"`
	// BlockTime is the block's own time, if it is known.
	BlockTime time.Time `json:"block_time,omitzero"`
	// Read is how much of the block was published. The default is [ReadAll], and a later head can only improve it.
	Read Read `json:"read,omitempty"`
}

// Read says how much of a block an indexer has published.
type Read string

// The values of [Head.Read].
const (
	ReadAll Read = "all"
	// ReadNoTraces lacks what contracts paid out in the chain's own coin.
	ReadNoTraces Read = "no_traces"
	// ReadNone is a head that only links others.
	ReadNone Read = "none"
)

// Drop reports that a transaction has left the mempool without being mined.
type Drop struct {
	ChainGID string `json:"chain_gid"`
	TxID     string `json:"txid"`
	// ReplacedBy is the transaction that took its nonce or an input. Without it, the transaction was evicted.
	ReplacedBy string `json:"replaced_by,omitempty"`
}

// Event is an outbound (custody) event for one project's endpoint.
type Event struct {
	ProjectID string `json:"projectId"`
	// EventID is optional. Without it, events of the same type, entity, timestamp and data are one delivery.
	EventID    string          `json:"eventId,omitempty"`
	EventType  string          `json:"eventType"`
	EntityType string          `json:"entityType"`
	EntityID   string          `json:"entityId"`
	Timestamp  time.Time       `json:"timestamp"` // published in UTC, cut to milliseconds
	Data       json.RawMessage `json:"data"`      // an object that fits the event catalog
}

// One record's JSON, published byte for byte.
type (
	RawTransaction []byte
	RawHead        []byte
	RawEvent       []byte
)

// kind is also the last segment of the record's HTTP route.
type kind string

const (
	transactions kind = "transactions"
	heads        kind = "heads"
	drops        kind = "drops"
	events       kind = "events"
)

type encoded struct {
	kind  kind
	chain string // empty for an event
	json  []byte
}

// A chain id becomes part of a subject, where a dot, space or wildcard would send the record elsewhere.
var caip2 = regexp.MustCompile(`^[-a-z0-9]{3,8}:[-_a-zA-Z0-9]{1,32}$`)

func encode(r Record) (encoded, error) {
	if r == nil {
		return encoded{}, errors.New("the record is nil")
	}
	e, err := r.encode()
	switch {
	case err != nil:
		return encoded{}, err
	case len(e.json) > MaxRecordBytes:
		return encoded{}, ErrRecordTooLarge
	case e.kind != events && !caip2.MatchString(e.chain):
		return encoded{}, fmt.Errorf("chain_gid %.50q is not a CAIP-2 id", e.chain)
	}
	return e, nil
}

func (t Transaction) encode() (encoded, error) {
	// A nil slice would be written as null.
	if t.Item.Activity == nil {
		t.Item.Activity = []Activity{}
	}
	if t.Item.Details.Events == nil {
		t.Item.Details.Events = []TransactionEvent{}
	}
	return marshal(transactions, t.Item.ChainGID, t)
}

func (h Head) encode() (encoded, error) { return marshal(heads, h.ChainGID, h) }

func (d Drop) encode() (encoded, error) { return marshal(drops, d.ChainGID, d) }

func (e Event) encode() (encoded, error) {
	if e.Timestamp.IsZero() {
		return encoded{}, errors.New("the event has no timestamp")
	}
	return marshal(events, "", struct {
		Event
		Timestamp string `json:"timestamp"`
	}{e, e.Timestamp.UTC().Format("2006-01-02T15:04:05.000Z")})
}

type chainField struct {
	ChainGID string `json:"chain_gid"`
}

func (r RawTransaction) encode() (encoded, error) {
	var fields struct {
		Item chainField `json:"item"`
	}
	err := json.Unmarshal(r, &fields)
	return encoded{transactions, fields.Item.ChainGID, r}, err
}

func (r RawHead) encode() (encoded, error) {
	var fields chainField
	err := json.Unmarshal(r, &fields)
	return encoded{heads, fields.ChainGID, r}, err
}

func (r RawEvent) encode() (encoded, error) {
	return encoded{events, "", r}, json.Unmarshal(r, &struct{}{})
}

// marshal leaves <, > and & alone, since receivers get the text as it is published.
func marshal(k kind, chain string, v any) (encoded, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return encoded{k, chain, bytes.TrimSuffix(out.Bytes(), []byte("\n"))}, err
}
