package addressindex

import (
	"reflect"
	"testing"
)

// FuzzDecodePage checks that any bytes give a page that can be read and stored again, or an error.
func FuzzDecodePage(f *testing.F) {
	f.Add([]byte(`[{"value":"0xAB","label":"old"},null]`))
	f.Add(encodePage([]*Address{nil, {Value: "0xdAC17F958D2ee523a2206206994597C13D831ec7", Label: "a1"}, {Value: "T", Label: "a2", XpubID: "x", Path: "0/1"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := decodePage(data)
		if err != nil {
			return
		}
		again, err := decodePage(encodePage(p.addresses()))
		if err != nil || !reflect.DeepEqual(again.addresses(), p.addresses()) {
			t.Fatalf("%q changed when stored again: %v", data, err)
		}
	})
}
