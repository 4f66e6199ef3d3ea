package api

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/record"
)

const importPath = "POST /addresses/actions/import"

func TestAddressLife(t *testing.T) {
	r := setup(t)
	path := " /addresses/" + strings.ToLower(alice)
	created := r.api("POST /addresses", `{"value":" `+alice+`\u200b\n","label":"Казна <&> 🔔"}`).want(201, `"value":"`+alice+`","label":"Казна <&> 🔔"`)
	r.api("POST /addresses", `{"value":"`+strings.ToLower(alice)+`"}`).want(409)
	equal(t, "the address in another case", r.api("GET"+path, "").want(200).body, created.body)

	r.api("POST /addresses", `{"value":"0x123"}`).wantInvalid("value")
	r.api("PATCH"+path, `{"label":"`+strings.Repeat("я", 129)+`"}`).wantInvalid("label").want(400, "256")
	r.api("PATCH"+path, `{"value":"`+bob+`"}`).wantInvalid("value")
	r.api("PATCH"+path, `{"label":"`+strings.Repeat("я", 128)+`"}`).want(200)
	r.api("PATCH"+path, string(must(model.Encode(itemOf[model.Address](created))))).want(200, "Казна")
	r.api("PATCH"+path, `{"label":null}`).want(200, `"label":""`)

	r.api("DELETE"+path, "").want(204)
	r.api("DELETE"+path, "").want(404)
	r.api("POST /addresses", `{"value":"`+alice+`"}`).want(201)
}

func TestImport(t *testing.T) {
	r := setup(t)
	r.api(importPath, `{"items":[{"value":"`+alice+`","label":"first"},{"value":"`+bob+`","label":"Bob"},{"value":"`+strings.ToLower(alice)+`","label":"Alice"}]}`).
		want(200, `{"created":2,"updated":0,"unchanged":0}`)
	r.api("GET /addresses/"+alice, "").want(200, `"value":"`+alice+`","label":"Alice"`)

	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("Address\tLabel\r\n" + alice + "\tАлиса\r\n" + bob + "\tBob\r\n" + numbered(1) + "\t\r\n"))
	r.api(importPath, utf16, "Content-Type", "text/csv").want(200, `{"created":1,"updated":1,"unchanged":1}`)
	r.api(importPath, "\uFEFFaddress\n"+alice).want(200, `"unchanged":1`)
	r.api("GET /addresses/"+alice, "").want(200, "Алиса")

	r.api(importPath, "value\n"+numbered(2)+"\n0xbad\n", "Content-Type", "text/csv").wantInvalid("line 3")
	r.api(importPath, `{"items":[{"value":"`+numbered(2)+`"},{"value":"0xbad"},{"value":"`+bob+`","tag":1},7]}`).
		wantInvalid("items[1].value").wantInvalid("items[2].tag").wantInvalid("items[3]")
	r.api(importPath, `{"addresses":[]}`).wantInvalid("addresses")
	r.api(importPath, `{}`).wantInvalid("items")
	r.api("GET /addresses/"+numbered(2), "").want(404)
}

func TestImportAtItsLimitAndPagingThroughIt(t *testing.T) {
	r := setup(t)
	var items []string
	for i := range record.MaxRecords + 1 {
		items = append(items, `{"value":"`+numbered(i)+`"}`)
	}
	r.api(importPath, `{"items":[`+strings.Join(items, ",")+`]}`).want(413, "10000")
	r.api(importPath, `{"items":[`+strings.Join(items[1:], ",")+`]}`).want(200, `"created":10000`)
	equal(t, "the size of a default page", len(as[model.List[model.Address]](r.api("GET /addresses", "")).Items), 20)

	seen, pages := map[string]bool{}, 0
	for cursor := new(""); cursor != nil; pages++ {
		page := as[model.List[model.Address]](r.api("GET /addresses?limit=100&cursor="+*cursor, "").want(200))
		for _, address := range page.Items {
			seen[address.Value] = true
		}
		cursor = page.Meta.NextCursor
	}
	equal(t, "the addresses and pages", [2]int{len(seen), pages}, [2]int{record.MaxRecords, 100})
}
