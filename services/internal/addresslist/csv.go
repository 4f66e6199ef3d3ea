package addresslist

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/record"
)

var (
	// The headings that are understood, most telling first: beside an address column, a value column holds amounts.
	addressHeadings = []string{"address", "wallet address", "deposit address", "value", "wallet"}
	labelHeadings   = []string{"label", "name"}

	addressShape  = regexp.MustCompile(`^([a-zA-Z]+:)?[0-9a-zA-Z_-]{20,128}$`)
	separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;|\t])"?[,;\t ]*(?:\n|$)`)
	lineEnds      = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// ReadCSV reads a table of at most limit addresses and their labels, as spreadsheets save it. Its error is Faults or a
// *record.Error, and names lines.
func ReadCSV(text string, limit int) ([]Entry, error) {
	text = lineEnds.Replace(text)
	delimiters := ",;\t|"
	if match := separatorLine.FindStringSubmatch(text); match != nil {
		// A blank line in its place keeps the numbering.
		text, delimiters = "\n"+text[len(match[0]):], match[1]
	}
	// A label may hold any of the delimiters, but only the right one sets the addresses apart.
	var best reading
	for i, delimiter := range []byte(delimiters) {
		if i > 0 && strings.IndexByte(text, delimiter) < 0 {
			continue
		}
		next := readWith(text, delimiter, limit)
		if i == 0 || next.score > best.score {
			best = next
		}
	}
	if best.err != nil {
		return nil, best.err
	}
	return best.inputs, nil
}

// reading is a file as one delimiter splits it.
type reading struct {
	inputs []Entry
	err    error
	// score counts the rows in which an address or a heading stands alone in a cell.
	score int
}

func readWith(text string, delimiter byte, limit int) reading {
	rows, err := splitRows(text, delimiter, limit)
	result := reading{err: err}
	for _, r := range rows {
		if hasAddress(r) || findHeading(r, addressHeadings) >= 0 {
			result.score++
		}
	}
	if err == nil {
		result.inputs, result.err = readTable(rows, limit)
	}
	return result
}

// layout says what a table's columns hold.
type layout struct {
	// label is -1 if there is no such column.
	address, label int
	width          int
	header         []string
}

func readTable(rows []row, limit int) ([]Entry, error) {
	if len(rows) == 0 {
		return nil, record.Invalid("", "is empty; it must be CSV with an address column")
	}
	columns, rows := findLayout(rows)
	if len(rows) > limit {
		return nil, tooManyRows(limit)
	}
	var faults Faults
	inputs := make([]Entry, 0, len(rows))
	for i, r := range rows {
		if slices.Equal(r.cells, columns.header) {
			// Files were joined end to end.
			continue
		}
		in := Entry{Value: address.Bare(r.cell(columns.address))}
		if columns.label >= 0 {
			in.Label = new(r.cell(columns.label))
		}
		addressErr, labelErr := address.Check(in.Value), CheckLabel(r.cell(columns.label))
		if addressErr == nil && columns.header == nil && !isAddress(in.Value) {
			// With no header to say so, other text is likelier a heading or a label than an unknown chain's address.
			addressErr = errors.New("is not hex, bech32 or base58")
		}
		switch name := lineName(r.line); {
		case addressErr != nil && i == 0 && columns.header == nil:
			faults.add(name, `the address %v; if this is a title or a header, there must be a column headed "address" or "value"`, addressErr)
		case addressErr != nil:
			faults.add(name, "the address %v", addressErr)
		case labelErr != nil:
			faults.add(name, "the label %v", labelErr)
		case len(r.cells) > columns.width:
			faults.add(name, "has more cells than the table has columns; quote a label that holds the delimiter, and give other columns a header")
		}
		inputs = append(inputs, in)
	}
	if faults != nil {
		return nil, faults
	}
	return inputs, nil
}

// findLayout returns the layout and the rows of data. Rows are taken for titles only above a header, so that a
// mistyped first address is never skipped in silence.
func findLayout(rows []row) (layout, []row) {
	first := slices.IndexFunc(rows, hasAddress)
	if first < 0 {
		first = len(rows)
	}
	// A title may be a heading's word alone, so the widest candidate is the header.
	header := -1
	for i, r := range rows[:first] {
		if findHeading(r, addressHeadings) >= 0 && (header < 0 || len(r.cells) >= len(rows[header].cells)) {
			header = i
		}
	}
	if header < 0 {
		return guessLayout(rows), rows
	}
	r := rows[header]
	return layout{address: findHeading(r, addressHeadings), label: findHeading(r, labelHeadings), width: len(r.cells), header: r.cells}, rows[header+1:]
}

// guessLayout reads a table with no header: the first two columns in use are the address and the label, in either order.
func guessLayout(rows []row) layout {
	left := maxColumns
	for _, r := range rows {
		left = min(left, slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" }))
	}
	lead, labelled := 0, false
	for _, r := range rows {
		labelled = labelled || len(r.cells) > left+1
		if isAddress(r.cell(left)) {
			lead++
		}
		if isAddress(r.cell(left + 1)) {
			lead--
		}
	}
	switch {
	case !labelled:
		return layout{address: left, label: -1, width: left + 1}
	case lead < 0:
		return layout{address: left + 1, label: left, width: left + 2}
	}
	return layout{address: left, label: left + 1, width: left + 2}
}

func findHeading(r row, headings []string) int {
	for _, heading := range headings {
		matches := func(cell string) bool {
			return strings.EqualFold(strings.ReplaceAll(address.Bare(cell), "_", " "), heading)
		}
		if column := slices.IndexFunc(r.cells, matches); column >= 0 {
			return column
		}
	}
	return -1
}

func hasAddress(r row) bool { return slices.ContainsFunc(r.cells, isAddress) }

// isAddress goes by shape, and wants a digit too, to tell an address from a long word in a title, heading or label.
func isAddress(cell string) bool {
	return strings.ContainsAny(cell, "0123456789") && addressShape.MatchString(address.Bare(cell))
}
