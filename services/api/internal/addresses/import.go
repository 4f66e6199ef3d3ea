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
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/addresslist"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
	"github.com/chainbell/chainbell/services/internal/record"
)

const mediaCSV = "text/csv"

func (a *API) importMany(ctx context.Context, call *rest.Call) (counts model.ImportCounts, err error) {
	var rows []addresslist.Entry
	if isJSON(call) {
		rows, err = readJSON(call, a.Catalog.Admission())
	} else {
		rows, err = readCSV(call, a.Catalog.Admission())
	}
	if err != nil {
		return counts, err
	}
	var changed []addressindex.Address
	for _, row := range addresslist.Distinct(rows) {
		if address.Family(row.Value) == "" {
			counts.Unrecognised++
		}
		stored, found := a.Catalog.Addresses.Get(call.ProjectID, row.Value)
		label := model.Or(row.Label, stored.Label)
		switch {
		case !found || madeBy(call, stored):
			stored = addressindex.Address{Value: row.Value, CreatedAt: call.Operation.Time}
			counts.Created++
		case label != stored.Label:
			counts.Updated++
		default:
			counts.Unchanged++
			continue
		}
		stored.Label = label
		changed = append(changed, stored)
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

func readCSV(call *rest.Call, admission address.Admission) ([]addresslist.Entry, error) {
	table, err := ReadCSV(call.Body, admission)
	warning := table.Warning()
	if warning != "" {
		call.Warn(warning)
	}
	return table.Entries, err
}

// ReadCSV reads an import, and refuses a bad one as the API does.
func ReadCSV(file []byte, admission address.Admission) (addresslist.Table, error) {
	table, err := addresslist.ReadCSV(file, record.MaxRecords, admission.Check)
	bad, ok := errors.AsType[addresslist.Faults](err)
	if !ok {
		return table, err
	}
	var faults problem.Fields
	for _, fault := range bad {
		faults.Add(fault.Field, "%s", fault.Reason)
	}
	return table, faults.Err()
}

// readJSON counts the items before it decodes any, since 16 MiB of small values would take far more as a tree.
func readJSON(call *rest.Call, admission address.Admission) ([]addresslist.Entry, error) {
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
	rows := make([]addresslist.Entry, len(items))
	var faults problem.Fields
	for i, raw := range items {
		prefix := fmt.Sprintf("items[%d].", i)
		var refusal *problem.Problem
		var in model.AddressInput
		if err := call.Decode(raw, &in); err == nil {
			check(&in, admission, prefix, &faults)
			rows[i] = addresslist.Entry(in)
		} else if errors.As(err, &refusal) {
			first := refusal.Fields[0]
			faults.Add(strings.TrimSuffix(prefix+first.Name, ".body"), "%s", first.Reason)
		} else {
			return nil, err
		}
	}
	return rows, faults.Err()
}
