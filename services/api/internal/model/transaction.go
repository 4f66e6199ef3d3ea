package model

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/internal/record"
)

// TransactionView is a transaction as one project sees it.
type TransactionView struct {
	Item       TransactionState `json:"item" doc:"The transaction as published, with only the project's own activity."`
	References jsontext.Value   `json:"references" doc:"tokens, blockchains and addresses, as in a notification."`
}

// TransactionState is a published transaction and where it stands.
type TransactionState struct {
	_ struct{} `additionalProperties:"true"`
	Transaction
	State string  `json:"state" enum:"mempool,included,confirmed,orphaned" doc:"Where it stands on its chain."`
	Depth *uint64 `json:"depth" doc:"Blocks on top of its own; null in the mempool or when orphaned."`
	// Published is what is sent in the place of Transaction, which only describes it.
	Published []byte `json:"-"`
}

// Verbatim returns the JSON.
func (v TransactionView) Verbatim() ([]byte, error) {
	item, err := withoutMembers(v.Item.Published, "state", "depth")
	if err != nil {
		return nil, err
	}
	depth := "null"
	if v.Item.Depth != nil {
		depth = strconv.FormatUint(*v.Item.Depth, 10)
	}
	item = withMember(withMember(item, "state", []byte(`"`+v.Item.State+`"`)), "depth", []byte(depth))
	return withMember(withMember([]byte("{}"), "item", item), "references", v.References), nil
}

// withoutMembers cuts members out of an object, so that a publisher's can't stand beside ours of the same name.
func withoutMembers(object []byte, names ...string) ([]byte, error) {
	var kept [][]byte
	err := record.Read(object, func(r *record.Reader) error {
		start := 1
		return r.Object(nil, func(name []byte) error {
			err := r.Skip()
			if !slices.Contains(names, string(name)) {
				kept = append(kept, bytes.TrimPrefix(object[start:r.Offset()], commaAt(object[start:])))
			}
			start = r.Offset()
			return err
		})
	})
	return slices.Concat([]byte("{"), bytes.Join(kept, []byte(",")), []byte("}")), err
}

// commaAt returns the text up to and with the comma that comes before a member's name, if there is one.
func commaAt(member []byte) []byte {
	return member[:bytes.IndexByte(member[:bytes.IndexByte(member, '"')], ',')+1]
}
