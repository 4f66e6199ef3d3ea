package addresslist

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/record"
)

var (
	// The headings that are understood, most telling first: beside an address column, a value column holds amounts.
	addressHeadings = []string{"address", "wallet address", "deposit address", "value", "wallet"}
	labelHeadings   = []string{"label", "name"}
	// Failing those, a heading with one of these words in it will do, such as "ETH Address" or "Customer ID".
	addressWords = []string{"address", "addresses", "addr", "wallet"}
	labelWords   = []string{"label", "customer", "client", "user", "username", "owner", "account", "name", "description"}
)

// layout says what a table's columns hold.
type layout struct {
	// label is -1 if there is no such column.
	address, label int
	width          int
	header         []string
}

func (l layout) table(entries []Entry) Table {
	name := func(column int) string {
		return cmp.Or(row{cells: l.header}.cell(column), "column "+strconv.Itoa(column+1))
	}
	t := Table{Entries: entries, AddressColumn: name(l.address)}
	if l.label >= 0 {
		t.LabelColumn = name(l.label)
	}
	for column, heading := range l.header {
		if heading != "" && column != l.address && column != l.label {
			t.Ignored = append(t.Ignored, heading)
		}
	}
	return t
}

// findLayout returns the layout and the rows of data. Rows are taken for titles only above a header, so that a
// mistyped first address is never skipped in silence.
func findLayout(rows []row) (layout, []row, error) {
	first, sample := len(rows), row{}
	isSure := surestTest(rows)
	i := slices.IndexFunc(rows, func(r row) bool { return slices.ContainsFunc(r.cells, isSure) })
	if i >= 0 {
		first, sample = i, rows[i]
	}
	header := -1
	for i, r := range rows[:first] {
		if len(addressColumns(r, sample, isSure)) > 0 && !isLikeSample(r, sample, isSure) && (header < 0 || isTitleAbove(rows[header], r, sample)) {
			header = i
		}
	}
	if header < 0 {
		return guessLayout(rows, isSure), rows, nil
	}
	r := rows[header]
	columns := addressColumns(r, sample, isSure)
	if len(columns) > 1 {
		return layout{}, nil, record.Invalid(
			lineName(r.line),
			`has both %.40q and %.40q; head the one to track "address"`,
			r.cell(columns[0]),
			r.cell(columns[1]),
		)
	}
	return layout{address: columns[0], label: labelColumn(r, columns[0]), width: len(r.cells), header: r.cells}, rows[header+1:], nil
}

// isLikeSample tells a row with an address of another family from a header.
func isLikeSample(r, sample row, isSure func(string) bool) bool {
	for column, cell := range sample.cells {
		if isSure(cell) && isAddress(r.cell(column)) {
			return true
		}
	}
	return false
}

// isTitleAbove decides between two rows that could each be the header. A title may be a heading's word alone, but a bad
// row under the header may mention an address too, and must be named and not take its place.
func isTitleAbove(upper, lower, sample row) bool {
	if findHeading(lower, addressHeadings) >= 0 {
		return len(lower.cells) >= len(upper.cells)
	}
	return len(upper.cells) < min(len(lower.cells), len(sample.cells))
}

// addressColumns returns the columns that a header could mean. A loose heading counts only above an address, which an
// "Email address" is not.
func addressColumns(header, sample row, isSure func(string) bool) (columns []int) {
	exact := findHeading(header, addressHeadings)
	// An exact heading is believed of any family's address, but "value" may be above a long amount.
	if exact >= 0 && isAddress(sample.cell(exact)) && strings.ContainsFunc(sample.cell(exact), unicode.IsLetter) {
		return []int{exact}
	}
	for column, heading := range header.cells {
		if isSure(sample.cell(column)) && slices.ContainsFunc(addressWords, func(word string) bool { return hasWord(heading, word) }) {
			columns = append(columns, column)
		}
	}
	if columns == nil && exact >= 0 {
		return []int{exact}
	}
	return columns
}

func labelColumn(header row, addressColumn int) int {
	column := findHeading(header, labelHeadings)
	if column >= 0 {
		return column
	}
	for _, word := range labelWords {
		for column, heading := range header.cells {
			// A "Token name" or an "Account balance" is about something else.
			rest := slices.DeleteFunc(words(heading), func(w string) bool {
				return w == "id" || slices.Contains(labelWords, w) || slices.Contains(addressWords, w)
			})
			if column != addressColumn && hasWord(heading, word) && len(rest) == 0 && !hasWord(heading, "address") {
				return column
			}
		}
	}
	return -1
}

func words(heading string) []string {
	return strings.FieldsFunc(strings.ToLower(heading), func(r rune) bool { return !unicode.IsLetter(r) })
}

func hasWord(heading, word string) bool { return slices.Contains(words(heading), word) }

// guessLayout reads a table with no header: the first two columns in use are the address and the label, in either order.
func guessLayout(rows []row, isSure func(string) bool) layout {
	left := maxColumns
	for _, r := range rows {
		left = min(left, slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" }))
	}
	lead, labelled := 0, false
	for _, r := range rows {
		labelled = labelled || len(r.cells) > left+1
		if isSure(r.cell(left)) {
			lead++
		}
		if isSure(r.cell(left + 1)) {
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
		column := slices.IndexFunc(r.cells, matches)
		if column >= 0 {
			return column
		}
	}
	return -1
}
