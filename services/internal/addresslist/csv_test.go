package addresslist

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/record"
)

// expand lets the tables say $A and $B for addresses.
var expand = strings.NewReplacer("$A", "0xAe2Fc483527B8EF99EB5D9B44875F005ba1FaE13", "$B", "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4").Replace

func readCSV(text string) ([]Entry, error) {
	table, err := ReadCSV([]byte(text), record.MaxRecords, address.Admission{}.Check)
	return table.Entries, err
}

func labelOf(entry Entry) string {
	if entry.Label == nil {
		return "none"
	}
	return *entry.Label
}

func faultsOf(err error) Faults {
	if one, ok := errors.AsType[*record.Error](err); ok {
		return Faults{one}
	}
	faults, _ := errors.AsType[Faults](err)
	return faults
}

func describe(inputs []Entry) string {
	var rows []string
	for _, in := range inputs {
		rows = append(rows, in.Value+"="+labelOf(in))
	}
	return strings.Join(rows, " ")
}

func TestReadCSV(t *testing.T) {
	const plain, bare = "$A=Hot $B=Cold", "$A=none $B=none"
	for name, tc := range map[string]struct{ text, want string }{
		"clean":                          {"value,label\n$A,Hot\n$B,Cold\n", plain},
		"CRLF and no last line end":      {"value,label\r\n$A,Hot\r\n$B,Cold", plain},
		"CR":                             {"value,label\r$A,Hot\r$B,Cold\r", plain},
		"semicolons with commas in text": {"Address;Label\n$A;a, b, c\n$B;d, e\n", "$A=a, b, c $B=d, e"},
		"commas with semicolons in text": {"$A,a;b;c\n$B,d;e\n", "$A=a;b;c $B=d;e"},
		"tabs with an empty cell":        {"label\tnote\taddress\nHot\t\t$A\n\t\t$B\n", "$A=Hot $B=none"},
		"a sep line":                     {"sep=;\nvalue;label\n$A;Hot\n$B;Cold\n", plain},
		"padding":                        {" VALUE , Label \n $A\u00a0, \"Hot\" \n\"$B\" ,Cold\t\n", plain},
		"blank rows and columns":         {"\n,,,\n,value,label,\n,$A,Hot,\n , ,\n,$B,Cold,\n\n", plain},
		"titles":                         {"Wallets, 2026;;\nAddress\n\nvalue;label\n$A;Hot\n$B;Cold\n", plain},
		"other columns":                  {"#,Name,Value,Deposit_Address\n1,Hot,5,$A\n2,Cold,7,$B\n", plain},
		"no header":                      {"$A,Hot\n$B,Cold\n", plain},
		"no header, label first":         {"Hot;$A\nCold;$B\n", plain},
		"one column":                     {"address\n$A\n$B\n", bare},
		"one column and no header":       {"$A\n$B\n", bare},
		"quotes":                         {"$A,\"a \"\"b\"\",\nc\"\n$B,5\" disk\n", "$A=a \"b\",\nc $B=5\" disk"},
		"joined files":                   {"value,label\n$A,Hot\nvalue,label\n$B,Cold\n", plain},
		"joined files with marks":        {"\ufeffvalue,label\n$A,Hot\n\ufeffvalue,label\n$B,Cold\n", plain},
		"a long heading with a digit":    {"address,label,billing_address_line1\n$A,Hot,x\n$B,Cold,y\n", plain},
		"a file's name as the title":     {"wallets_export_2026-01-31\naddress,label\n$A,Hot\n$B,Cold\n", plain},
		"amounts in wei":                 {"ETH Address,Value\n$A,10000000000000000000\n$B,1\n", bare},
		"ids first, and no header":       {"6346ae14-f899-41fa-a528-e6778bae6fb2,$A\n", "$A=6346ae14-f899-41fa-a528-e6778bae6fb2"},
		"a label that is a heading":      {"$A,address\n$B,label\n", "$A=address $B=label"},
		"a customer column":              {"Address,Customer\n$A,Hot\n$B,Cold\n", plain},
		"loose headings":                 {"Email address;Value;ETH Address;Token name;User ID\na@example.com;1;$A;x;Hot\nb@example.com;2;$B;y;Cold\n", plain},
		"one loose heading":              {"ETH Address\n$A\n$B\n", bare},
		"amounts are no labels":          {"address,account balance\n$A,1\n$B,2\n", bare},
		"a mark and a quoted first cell": {"\ufeff\"Address\",\"Label\"\n$A,Hot\n$B,Cold\n", plain},
		"a title above a loose header":   {"Wallet addresses\nETH Address,Customer\n$A,Hot\n$B,Cold\n", plain},
		"explorers' links":               {"https://etherscan.io/address/$A,Hot\nhttps://etherscan.io/address/$B#tokentxns,Cold\n", plain},
		"only a header":                  {"value,label\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := readCSV(expand(tc.text)); err != nil || describe(got) != expand(tc.want) {
				t.Errorf("readCSV() = %q, %v; want %q", describe(got), err, tc.want)
			}
		})
	}
}

func TestReadCSVOfSeveralFamilies(t *testing.T) {
	const other = "addr1qx2fxv2umyhttkxyxp8x0dlpdt3k6cwng5pxj3jhsydzer"
	for text, want := range map[string]string{
		other + ",Alice\n$B,Bob\n":                      other + "=Alice $B=Bob",
		"address,label\n" + other + ",Wallet\n$B,Bob\n": other + "=Wallet $B=Bob",
		"wallet,token_address\n" + other + ",$B\n":      other + "=none",
	} {
		table, err := ReadCSV([]byte(expand(text)), 10, func(string) error { return nil })
		if err != nil || describe(table.Entries) != expand(want) {
			t.Errorf("ReadCSV(%q) = %q, %v; want %q", text, describe(table.Entries), err, want)
		}
	}
}

func TestReadCSVNamesTheLine(t *testing.T) {
	for name, tc := range map[string]struct{ text, want string }{
		"empty":                          {" \n,,\n", ""},
		"bad addresses":                  {"sep=;\r\nTitle\r\nvalue;label\r\n\r\n0x12g;a\r\n$A;b\r\n;c\r\n", "line 5, line 7"},
		"after a label of two lines":     {"value,label\n$A,\"a\nb\"\n1.2E+48,c\n", "line 4"},
		"a bad first row is no title":    {"0x12,Hot\n$B,Cold\n", "line 1"},
		"a header that isn't understood": {"account,memo\n$A,Hot\n", "line 1"},
		"two columns of addresses":       {"From address,To address\n$A,$B\n", "line 1"},
		"a row that mentions an address": {"Address,Customer\nno address yet,Bob\n$A,Hot\n", "line 2"},
		"the same under a loose header":  {"ETH Address,Customer\nno address yet,Bob\nwallet pending,Eve\n$A,Hot\n", "line 2, line 3"},
		"a delimiter in a label":         {"value,label\n$A,Smith, John\n", "line 2"},
		"three columns and no header":    {"$A,Hot,1\n", "line 1"},
		"an unclosed quote":              {"value;label\n$A;\"Hot\n$B;Cold\n", "line 2"},
		"a stray quote":                  {"$A,\"Hot\n$B,\"Cold\"\n", "line 1"},
		"a long label":                   {"$A," + strings.Repeat("я", 129), "line 1"},
		"a label in an old code page":    {"$A,ok\n$B,Caf\xe9\n", "line 2"},
		"a row with very many columns":   {"$A" + strings.Repeat(",x", 1000), "line 1"},
	} {
		t.Run(name, func(t *testing.T) {
			inputs, err := readCSV(expand(tc.text))
			if err == nil {
				t.Fatalf("readCSV() = %q", describe(inputs))
			}
			var names []string
			for _, fault := range faultsOf(err) {
				names = append(names, fault.Field)
			}
			if got := strings.Join(names, ", "); got != tc.want || inputs != nil {
				t.Errorf("readCSV() names %q (%v); want %q", got, err, tc.want)
			}
		})
	}
}

func TestReadCSVLimit(t *testing.T) {
	var text strings.Builder
	text.WriteString("value\n")
	for i := range record.MaxRecords {
		fmt.Fprintf(&text, "0x%040x\n", i)
	}
	if inputs, err := readCSV(text.String()); len(inputs) != record.MaxRecords {
		t.Errorf("read %d rows at the limit: %v", len(inputs), err)
	}
	for _, extra := range []int{1, record.MaxRecords} {
		_, err := readCSV(text.String() + strings.Repeat(expand("$A\n"), extra))
		if faults := faultsOf(err); len(faults) != 1 || !faults[0].TooLarge {
			t.Errorf("%d rows past the limit gave %v", extra, err)
		}
	}
}

// FuzzReadCSV checks that any text gives valid rows or a refusal, and that any valid label written by encoding/csv comes back.
func FuzzReadCSV(f *testing.F) {
	for _, seed := range []string{"value,label\n$A,Hot\n", "sep=;\r\n\"$A\" ;\"a\"\"b\"", "Hot\t$B\n\"", "a;b|c", ",,$A,,\xff"} {
		f.Add(expand(seed), uint8(len(seed)))
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		inputs, err := readCSV(text)
		if err != nil && len(faultsOf(err)) == 0 {
			t.Fatalf("readCSV() = %v, which names nothing", err)
		}
		for _, in := range inputs {
			if address.Check(in.Value) != nil || CheckLabel(labelOf(in)) != nil {
				t.Fatalf("readCSV() let %q through", describe(inputs))
			}
		}

		if CheckLabel(text) != nil || strings.Contains(text, "\r") {
			return
		}
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma = rune(",;\t|"[choice%4])
		if err := w.WriteAll([][]string{{"value", "label"}, {expand("$A"), text}}); err != nil {
			t.Fatal(err)
		}
		if got, err := readCSV(file.String()); describe(got) != expand("$A=")+cmp.Or(strings.TrimSpace(text), "none") {
			t.Fatalf("readCSV(%q) = %q, %v", file.String(), describe(got), err)
		}
	})
}
