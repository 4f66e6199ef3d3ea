package console

import (
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/api/internal/addresses"
	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/addresslist"
)

// maxPreviewed bounds the rows of each kind in a preview.
const maxPreviewed = 20

// importPreview is what an import would do.
type importPreview struct {
	addresslist.Table
	model.ImportCounts
	Relabelled, New []importedRow
	// Body is the request to send, which the page carries so that nothing is stored before the person agrees.
	Body string
}

type importedRow struct{ Value, Label, OldLabel string }

func importPage(v *visit) error { return v.render("import", "Import addresses", nil) }

// importAddresses previews a file, and imports what a preview sends back.
func importAddresses(v *visit) error {
	if v.Text("previewed") == "" {
		return previewImport(v)
	}
	body := jsontext.Value(v.Text("previewed"))
	if !body.IsValid() {
		return problem.Invalid("file", "must be chosen again, since its preview came back damaged")
	}
	made, err := call[model.ImportCounts](v, "importAddresses", body)
	if err != nil {
		return form.OnField("file", err)
	}
	return v.redirect(
		v.Back("listAddresses", v.Base()+"/addresses"),
		fmt.Sprintf("Imported: %d new, %d relabelled, %d unchanged.", made.Created, made.Updated, made.Unchanged),
	)
}

func previewImport(v *visit) error {
	source, file, err := v.upload()
	if err != nil {
		return err
	}
	if err := v.cfg.Catalog.Sync(v.ctx); err != nil {
		return err
	}
	var preview importPreview
	preview.Table, err = addresses.ReadCSV(file, v.cfg.Catalog.Admission())
	if err != nil {
		return form.OnField(source, v.explain(err))
	}
	var in model.ImportInput
	for _, entry := range addresslist.Distinct(preview.Entries) {
		in.Items = append(in.Items, model.AddressInput(entry))
		if address.Family(entry.Value) == "" {
			preview.Unrecognised++
		}
		stored, found := v.cfg.Catalog.Addresses.Get(v.Project.ID, entry.Value)
		row := importedRow{entry.Value, model.Or(entry.Label, stored.Label), stored.Label}
		switch {
		case !found:
			preview.Created++
			preview.New = append(preview.New, row)
		case row.Label != row.OldLabel:
			preview.Updated++
			preview.Relabelled = append(preview.Relabelled, row)
		default:
			preview.Unchanged++
		}
	}
	preview.New, preview.Relabelled = preview.New[:min(preview.Created, maxPreviewed)], preview.Relabelled[:min(preview.Updated, maxPreviewed)]
	body, err := model.Encode(in)
	if err != nil {
		return err
	}
	preview.Body = string(body)
	return v.render("import-preview", "Check the import", preview)
}

// upload returns the rows, and the name of the field that they came in.
func (v *visit) upload() (field string, rows []byte, err error) {
	file, _, err := v.req.FormFile("file")
	if err != nil && v.Text("rows") == "" {
		return "", nil, problem.Invalid("file", "choose a file, or paste rows below")
	} else if err != nil {
		return "rows", []byte(v.Values.Get("rows")), nil
	}
	defer file.Close()
	if v.Text("rows") != "" {
		return "", nil, problem.Invalid("rows", "must be empty when a file is chosen")
	}
	rows, err = io.ReadAll(file)
	return "file", rows, err
}
