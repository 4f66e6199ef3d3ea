package audit

import (
	"crypto/sha256"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxWhole is the size up to which a value is kept as it is, and maxShortened what a longer one is brought within.
	maxWhole, maxShortened = 8 << 10, 32 << 10
	maxDiffering           = 100
)

// longList stands for an array that is too long to keep, such as a filter's ten thousand addresses.
type longList struct {
	Items int `json:"items_in_all"`
	// Differing counts the items that the other side of the change lacks, and First has the first of them.
	Differing int              `json:"items_only_here"`
	First     []jsontext.Value `json:"first_only_here"`
}

// shorten bounds one side of a change. Of a long list it keeps what tells it from the other side's.
func shorten(value, other jsontext.Value) jsontext.Value {
	if len(value) <= maxWhole {
		return value
	}
	short := value
	var members, otherMembers map[string]jsontext.Value
	var items, otherItems []jsontext.Value
	// The other side may be absent, or of another kind. It then has nothing in common.
	switch {
	case json.Unmarshal(value, &members) == nil:
		_ = json.Unmarshal(other, &otherMembers)
		for name, member := range members {
			members[name] = shorten(member, otherMembers[name])
		}
		short = JSON(members)
	case json.Unmarshal(value, &items) == nil:
		_ = json.Unmarshal(other, &otherItems)
		short = JSON(compare(items, otherItems))
	}
	if len(short) > maxShortened {
		return JSON(fmt.Sprintf("%d bytes with the SHA-256 %x", len(value), sha256.Sum256(value)))
	}
	return short
}

func compare(items, others []jsontext.Value) longList {
	shared := make(map[string]bool, len(others))
	for _, item := range others {
		shared[string(item)] = true
	}
	list := longList{Items: len(items)}
	for _, item := range items {
		if shared[string(item)] {
			continue
		}
		list.Differing++
		if len(list.First) < maxDiffering {
			list.First = append(list.First, item)
		}
	}
	return list
}
