package addresslist

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/record"
)

var (
	addressShape  = regexp.MustCompile(`^([a-zA-Z]+:)?[0-9a-zA-Z_-]{20,128}$`)
	separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;|\t])"?[,;\t ]*(?:\n|$)`)
	lineEnds      = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// Table is what a file holds.
type Table struct {
	Entries []Entry
	// AddressColumn and LabelColumn are headings, or numbers in a file with none. LabelColumn is empty if there is none.
	AddressColumn, LabelColumn string
	// Ignored are the headings of the other columns.
	Ignored []string
}

// Warning is empty unless labels may have been meant, and none were read.
func (t Table) Warning() string {
	if t.LabelColumn != "" || len(t.Ignored) == 0 {
		return ""
	}
	return fmt.Sprintf(
		`No labels were read. If one of the ignored columns holds them (%.200s), head it "label".`,
		strings.Join(t.Ignored, ", "),
	)
}

// ReadCSV reads a table of at most limit addresses and their labels, as spreadsheets save it. Its error is Faults or a
// *record.Error, and names lines. A blank label is no label, so it erases none. check judges each address.
func ReadCSV(file []byte, limit int, check func(string) error) (Table, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return Table{}, record.Invalid("", "is not in the encoding that its byte-order mark declares")
	}
	// Each of several files that were joined may have had a mark.
	text := strings.ReplaceAll(lineEnds.Replace(string(decoded)), "\n\ufeff", "\n")
	delimiters := ",;\t|"
	match := separatorLine.FindStringSubmatch(text)
	if match != nil {
		// A blank line in its place keeps the numbering.
		text, delimiters = "\n"+text[len(match[0]):], match[1]
	}
	// A label may hold any of the delimiters, but only the right one sets the addresses apart.
	var best reading
	for i, delimiter := range []byte(delimiters) {
		if i > 0 && strings.IndexByte(text, delimiter) < 0 {
			continue
		}
		next := readWith(text, delimiter, limit, check)
		if i == 0 || next.score > best.score {
			best = next
		}
	}
	return best.table, best.err
}

// reading is a file as one delimiter splits it.
type reading struct {
	table Table
	err   error
	// score counts the rows in which an address or a heading stands alone in a cell.
	score int
}

func readWith(text string, delimiter byte, limit int, check func(string) error) reading {
	rows, err := splitRows(text, delimiter, limit)
	result := reading{err: err}
	for _, r := range rows {
		if hasAddress(r) || findHeading(r, addressHeadings) >= 0 {
			result.score++
		}
	}
	if err == nil {
		result.table, result.err = readTable(rows, limit, check)
	}
	return result
}

func readTable(rows []row, limit int, check func(string) error) (Table, error) {
	if len(rows) == 0 {
		return Table{}, record.Invalid("", "is empty; it must be CSV with an address column")
	}
	columns, rows, err := findLayout(rows)
	if err != nil {
		return Table{}, err
	}
	if len(rows) > limit {
		return Table{}, tooManyRows(limit)
	}
	var faults Faults
	inputs := make([]Entry, 0, len(rows))
	for i, r := range rows {
		if slices.Equal(r.cells, columns.header) {
			// Files were joined end to end.
			continue
		}
		in := Entry{Value: address.Bare(r.cell(columns.address))}
		if r.cell(columns.label) != "" {
			in.Label = new(r.cell(columns.label))
		}
		addressErr := check(in.Value)
		labelErr := CheckLabel(r.cell(columns.label))
		if addressErr == nil && i == 0 && columns.header == nil && !isAddress(in.Value) {
			// With no header to say so, other text at the top is likelier a heading than an unknown chain's address.
			addressErr = errors.New("is not hex, bech32 or base58")
		}
		name := lineName(r.line)
		switch {
		case addressErr != nil && i == 0 && columns.header == nil:
			faults.add(name, `the address %v; if this is a title or a header, there must be a column headed "address" or "value"`, addressErr)
		case addressErr != nil:
			faults.add(name, "the address %v", addressErr)
		case labelErr != nil:
			faults.add(name, "the label %v", labelErr)
		case len(r.cells) > columns.width:
			faults.add(
				name,
				"has more cells than the table has columns; quote a label that holds the delimiter, and give other columns a header",
			)
		}
		inputs = append(inputs, in)
	}
	if faults != nil {
		return Table{}, faults
	}
	return columns.table(inputs), nil
}

func hasAddress(r row) bool { return slices.ContainsFunc(r.cells, isAddress) }

// surestTest tells addresses from amounts, ids and long headings, if the table has any of a family that Chainbell knows.
func surestTest(rows []row) func(cell string) bool {
	isKnown := func(cell string) bool { return isAddress(cell) && address.Family(address.Bare(cell)) != "" }
	if slices.ContainsFunc(rows, func(r row) bool { return slices.ContainsFunc(r.cells, isKnown) }) {
		return isKnown
	}
	return isAddress
}

// isAddress goes by shape, and wants a digit too, to tell an address from a long word in a title, heading or label.
func isAddress(cell string) bool {
	return strings.ContainsAny(cell, "0123456789") && addressShape.MatchString(address.Bare(cell))
}
