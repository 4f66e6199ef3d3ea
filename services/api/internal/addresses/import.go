package addresses

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"mime"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
)

const mediaCSV = "text/csv"

func (a *API) importMany(ctx context.Context, call *rest.Call) (counts model.ImportCounts, err error) {
	var rows []model.AddressInput
	if isJSON(call) {
		rows, err = readJSON(call)
	} else {
		rows, err = readCSV(string(call.Body))
	}
	if err != nil {
		return counts, err
	}
	var changed []catalog.Address
	for _, row := range distinct(rows) {
		address, found := a.Catalog.Addresses.Get(call.ProjectID, row.Value)
		label := model.Or(row.Label, address.Label)
		switch {
		case !found || madeBy(call, address):
			address = catalog.Address{Value: row.Value, CreatedAt: call.Operation.Time}
			counts.Created++
		case label != address.Label:
			counts.Updated++
		default:
			counts.Unchanged++
			continue
		}
		address.Label = label
		changed = append(changed, address)
	}
	return counts, a.Catalog.Addresses.Put(ctx, call.ProjectID, changed)
}

// isJSON goes by the body when the media type says nothing, as curl's default doesn't.
func isJSON(call *rest.Call) bool {
	mediaType, _, _ := mime.ParseMediaType(call.Request.Header.Get("Content-Type"))
	if mediaType == mediaCSV {
		return false
	}
	body := bytes.TrimSpace(call.Body)
	return strings.HasSuffix(mediaType, "json") || bytes.HasPrefix(body, []byte("{")) || bytes.HasPrefix(body, []byte("["))
}

// distinct keeps each address's first spelling and last label.
func distinct(rows []model.AddressInput) []model.AddressInput {
	var kept []model.AddressInput
	places := make(map[string]int, len(rows))
	for _, row := range rows {
		normal := record.NormalAddress(row.Value)
		if at, seen := places[normal]; !seen {
			places[normal] = len(kept)
			kept = append(kept, row)
		} else if row.Label != nil {
			kept[at].Label = row.Label
		}
	}
	return kept
}

// readJSON counts the items before it decodes any, since 16 MiB of small values would take far more as a tree.
func readJSON(call *rest.Call) ([]model.AddressInput, error) {
	var body struct {
		Items jsontext.Value `json:"items"`
	}
	if err := rest.Unmarshal(call.Body, &body); err != nil {
		return nil, err
	}
	if body.Items.Kind() != '[' {
		return nil, problem.Invalid("items", "must be an array")
	}
	items, err := record.Split(body.Items)
	if err != nil {
		return nil, record.Within("items", err)
	}
	rows := make([]model.AddressInput, len(items))
	var faults problem.Fields
	for i, raw := range items {
		prefix := fmt.Sprintf("items[%d].", i)
		var refusal *problem.Problem
		if err := call.Decode(raw, &rows[i]); err == nil {
			check(&rows[i], prefix, &faults)
		} else if errors.As(err, &refusal) {
			first := refusal.Fields[0]
			faults.Add(strings.TrimSuffix(prefix+first.Name, ".body"), "%s", first.Reason)
		} else {
			return nil, err
		}
	}
	return rows, faults.Err()
}
