package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
)

// printable keeps the text of tenants, indexers and endpoints from steering the terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if !unicode.IsGraphic(c) {
			return unicode.ReplacementChar
		}
		return c
	}, text)
}

// PrintTable prints rows in columns, under a header if there is one.
func PrintTable[T any](w io.Writer, header []string, rows []T, cells func(T) []string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if header != nil {
		fmt.Fprintln(table, strings.Join(header, "\t"))
	}
	for _, row := range rows {
		line := cells(row)
		for i, cell := range line {
			line[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(line, "\t"))
	}
	return table.Flush()
}

// PrintJSON prints a value, indented.
func PrintJSON(w io.Writer, value any) error { return printJSON(w, value, "  ") }

func printJSON(w io.Writer, value any, indent string) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON escapes only the ASCII controls. The rest can only be inside strings, where an escape means the same.
	for _, c := range encoded.String() {
		if c == '\n' || unicode.IsGraphic(c) {
			safe.WriteRune(c)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}

// fields describes one object, as names and values. Those with no value are left out.
type fields [][2]string

// show prints value for a script, or its fields for a person.
func (c *call) show(value any, all fields) error {
	if c.asJSON {
		return PrintJSON(c.cmd.OutOrStdout(), value)
	}
	var set fields
	for _, f := range all {
		if f[1] != "" {
			set = append(set, f)
		}
	}
	return PrintTable(c.cmd.OutOrStdout(), nil, set, func(f [2]string) []string { return []string{f[0] + ":", f[1]} })
}

// report prints value for a script, if there is one, or a sentence for a person.
func (c *call) report(value any, format string, args ...any) (err error) {
	if !c.asJSON {
		_, err = fmt.Fprintln(c.cmd.OutOrStdout(), printable(fmt.Sprintf(format, args...)))
	} else if value != nil {
		err = PrintJSON(c.cmd.OutOrStdout(), value)
	}
	return err
}

// note tells a person something on standard error, where it is out of a script's way.
func (c *call) note(format string, args ...any) {
	fmt.Fprintln(c.cmd.ErrOrStderr(), printable(fmt.Sprintf(format, args...)))
}

// progress returns a note that is given at most once a second.
func (c *call) progress() func(format string, args ...any) {
	var last time.Time
	return func(format string, args ...any) {
		if time.Since(last) >= time.Second {
			last = time.Now()
			c.note(format, args...)
		}
	}
}

func text[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

func when(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// brief fits an endpoint's words in a cell.
func brief(words string) string {
	const most = 60
	runes := []rune(strings.Join(strings.Fields(words), " "))
	if len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return string(runes)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
