package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// FuzzScanner holds the scanner to jsontext: both take the same texts, and Split cuts where jsontext does.
func FuzzScanner(f *testing.F) {
	var names strings.Builder
	for i := range fewNames + 3 {
		fmt.Fprintf(&names, `"n%d":0,`, i)
	}
	for _, seed := range []string{
		sample, "", "\x00", "{}\x00", `[1,]`, `[,1]`, `{"a":1,}`, `{"a" 1}`, `{"a":1 "b":2}`, `{1:2}`, `[1 2]`, `[1}`, `[] [{}] 1 "x"`, "nul", "nullnull",
		`-`, `-0`, `01`, `1.`, `.1`, `1e`, `1E+5`, `-1.5e-07`, `1.e1`, `+1`, `"`, `"\`, `"\"`, `"\x"`, `"\u12"`, `"\ud800"`, `"\ud83d\udd14"`,
		"\"0123456789\t\"", "\"01234567\x7f\"", "\"0123456789\xff\"", `"01234567🔔"`, `{"a":1,"\u0061":2}`, `{"a":{"a":1},"b":{"a":1,"b":2}}`, `{"a":{},"a":1}`,
		`{` + names.String() + `"n1":0}`, `{` + names.String() + `"n32":0}`, `{` + names.String() + `"n34":0}`, `{` + names.String() + `"x":0}`, nested(64), nested(65),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		err := read(text, (*Reader).Skip)
		if want := jsontext.Value(text).IsValid() && CheckNesting(text) == nil; (err == nil) != want || err != nil && !errors.As(err, new(*Error)) {
			t.Fatalf("reading %q gave %v", text, err)
		}
		records, err := Split(text)
		want, isValid := splitByDecoder(text)
		if (err == nil) != isValid || isValid && !slices.EqualFunc(records, want, bytes.Equal) {
			t.Fatalf("Split(%q) = %q, %v; want %q, %v", text, records, err, want, isValid)
		}
	})
}

func splitByDecoder(body []byte) (records [][]byte, isValid bool) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var err error
	for err == nil {
		var value jsontext.Value
		if kind := dec.PeekKind(); kind == '[' && dec.StackDepth() == 0 || kind == ']' {
			_, err = dec.ReadToken()
		} else if value, err = dec.ReadValue(); err == nil {
			records = append(records, bytes.Clone(value))
		}
	}
	return records, errors.Is(err, io.EOF) && dec.InputOffset() > 0 && len(records) <= MaxRecords
}

func BenchmarkParseTransaction(b *testing.B) {
	raw := []byte(sample)
	b.SetBytes(int64(len(raw)))
	for b.Loop() {
		if _, err := ParseTransaction(raw); err != nil {
			b.Fatal(err)
		}
	}
}
