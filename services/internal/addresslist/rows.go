package addresslist

import (
	"fmt"
	"strings"

	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	maxColumns = 100
	// spareRows leaves room for titles and a header.
	spareRows = 100
)

// row is a record of a file. Its cells are trimmed, and the last is not empty.
type row struct {
	line  int
	cells []string
}

func (r row) cell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

func lineName(line int) string { return fmt.Sprintf("line %d", line) }

func tooManyRows(limit int) error {
	return &record.Error{
		Reason:   fmt.Sprintf("holds more than the limit of %d addresses; split the file, or use `chainbell addresses import`", limit),
		TooLarge: true,
	}
}

// splitRows returns the rows that aren't blank, from text whose lines end in \n.
//
// encoding/csv won't do: it either refuses a space after a closing quote or lets an unclosed quote swallow the rows
// below it, and it has no bound on the cells of a row.
func splitRows(text string, delimiter byte, limit int) ([]row, error) {
	var rows []row
	ends := string(delimiter) + "\n"
	padding := strings.ReplaceAll(" \t", string(delimiter), "")
	for line := 1; text != ""; line++ {
		current := row{line: line}
		for column, more := 0, true; more; column++ {
			var cell string
			text = strings.TrimLeft(text, padding)
			quoted := strings.HasPrefix(text, `"`)
			if quoted {
				var closed bool
				cell, text, closed = cutQuoted(text[1:])
				if !closed {
					return rows, record.Invalid(lineName(line), "has a quote that is never closed")
				}
				line += strings.Count(cell, "\n")
			}
			end := strings.IndexAny(text, ends)
			if end < 0 {
				end = len(text)
			}
			if !quoted {
				cell = text[:end]
			} else if strings.TrimSpace(text[:end]) != "" {
				return rows, record.Invalid(
					lineName(current.line),
					"has text after a closing quote; a quote inside a quoted cell is written twice",
				)
			}
			more = end < len(text) && text[end] == delimiter
			text = text[min(end+1, len(text)):]

			cell = strings.TrimSpace(cell)
			if cell == "" {
				continue
			}
			if column >= maxColumns {
				return rows, record.Invalid(lineName(current.line), "has more than the limit of %d columns", maxColumns)
			}
			current.cells = append(append(current.cells, make([]string, column-len(current.cells))...), cell)
		}
		if len(current.cells) > 0 {
			rows = append(rows, current)
			if len(rows)-spareRows > limit {
				return rows, tooManyRows(limit)
			}
		}
	}
	return rows, nil
}

// cutQuoted reads up to the quote that closes a cell.
func cutQuoted(text string) (cell, rest string, closed bool) {
	for i := 0; i < len(text); i++ {
		if text[i] != '"' {
			continue
		}
		if !strings.HasPrefix(text[i+1:], `"`) {
			return strings.ReplaceAll(text[:i], `""`, `"`), text[i+1:], true
		}
		i++
	}
	return "", "", false
}
