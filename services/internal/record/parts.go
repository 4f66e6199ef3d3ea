package record

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Part is a record's place in a transaction that is too large for one. It counts from 1.
type Part struct{ Number, Of uint32 }

// read takes details.abridged. A value with no count of parts is some other field of the publisher's.
func (p *Part) read(r *Reader) error {
	if r.peek() != '{' {
		return r.Skip()
	}
	var number, of uint64
	err := r.Object(nil, func(name []byte) (err error) {
		switch string(name) {
		case "part":
			number, err = r.Height()
		case "parts":
			of, err = r.Height()
		default:
			err = r.Skip()
		}
		return err
	})
	switch {
	case err != nil || of == 0:
		return err
	case of > MaxRecords:
		return Invalid("parts", "is past the limit of %d", MaxRecords)
	case number < 1 || number > of:
		return Invalid("part", "must be from 1 to parts, which is %d", of)
	case of > 1:
		*p = Part{uint32(number), uint32(of)}
	}
	return nil
}

// Join makes one record of a transaction's parts, given in order. It has the activity, events and tokens of them all, and
// the rest of the first.
func Join(parts [][]byte) ([]byte, error) {
	var whole, item, details, references, tokens object
	var activity, events [][]byte
	var err error
	open := func(raw []byte) (o object) {
		if err == nil {
			o, err = openObject(raw)
		}
		return o
	}
	hasToken := map[string]bool{}
	for i, raw := range parts {
		part := open(raw)
		partItem := open(part.get("item"))
		partReferences := open(part.get("references"))
		partDetails := open(partItem.get("details"))
		if i == 0 {
			whole, item, details, references = part, partItem, partDetails, partReferences
		}
		activity = appendElements(activity, partItem.get("activity"))
		// A publisher may repeat the events in each part rather than share them out.
		more := partDetails.get("events")
		if i == 0 || !bytes.Equal(more, details.get("events")) {
			events = appendElements(events, more)
		}
		for _, token := range open(partReferences.get("tokens")) {
			if !hasToken[token.name] {
				hasToken[token.name] = true
				tokens = append(tokens, token)
			}
		}
	}
	details = slices.DeleteFunc(details, func(m member) bool { return m.name == "abridged" })
	if len(events) > 0 {
		details = details.with("events", array(events))
	}
	item = item.with("activity", array(activity)).with("details", details.encode())
	return whole.with("item", item.encode()).with("references", references.with("tokens", tokens.encode()).encode()).encode(), err
}

// object is a JSON object whose values keep their published bytes.
type object []member

type member struct {
	name  string
	value []byte
}

// openObject takes null, or nothing, for an empty object.
func openObject(raw []byte) (o object, err error) {
	if jsontext.Value(raw).Kind() != '{' {
		return nil, nil
	}
	err = read(raw, func(r *Reader) error {
		return r.Object(nil, func(name []byte) error {
			value, err := r.Span(r.Skip)
			o = append(o, member{string(name), raw[value.Start:value.End]})
			return err
		})
	})
	return o, err
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

func (o object) get(name string) []byte {
	i := o.index(name)
	if i >= 0 {
		return o[i].value
	}
	return nil
}

func (o object) with(name string, value []byte) object {
	i := o.index(name)
	if i >= 0 {
		return slices.Replace(o, i, i+1, member{name, value})
	}
	return append(o, member{name, value})
}

func (o object) encode() []byte {
	out := []byte("{")
	separator := ""
	for _, m := range o {
		out = append(append(appendText(out, separator, m.name), ':'), m.value...)
		separator = ","
	}
	return append(out, '}')
}

// appendElements appends what stands between an array's brackets, if anything does.
func appendElements(lists [][]byte, array []byte) [][]byte {
	if jsontext.Value(array).Kind() != '[' {
		return lists
	}
	elements := bytes.TrimSpace(array[1 : len(array)-1])
	if len(elements) > 0 {
		return append(lists, elements)
	}
	return lists
}

func array(lists [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(lists, []byte(",")), []byte("]"))
}
