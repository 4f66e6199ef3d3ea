package format

import (
	"strings"
	"testing"
)

func TestColouredKeepsEverySpelling(t *testing.T) {
	for text, want := range map[string]string{
		`{"a\":":[1.0e+2,123456789012345678901234567890,"\u003c"]}`: "{\n  \"a\\\":\": [\n    1.0e+2,\n    123456789012345678901234567890,\n    \"\\u003c\"\n  ]\n}",
		`{"cut off`: `{"cut off`,
	} {
		var got strings.Builder
		for _, each := range Coloured(text) {
			got.WriteString(each.Text)
		}
		if got.String() != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got.String(), want)
		}
	}
}
