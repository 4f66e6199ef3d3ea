// Package model holds the API's requests and answers. Their tags are the source of the OpenAPI document and of the
// checks that a schema can express.
package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// One wraps a single object.
type One[T any] struct {
	Item T `json:"item" doc:"The object."`
}

// List is one page of objects.
type List[T any] struct {
	Items []T  `json:"items" doc:"The page, newest first."`
	Meta  Meta `json:"meta" doc:"How to go on."`
}

// Meta leads to the next page.
type Meta struct {
	NextCursor *string `json:"next_cursor" doc:"The cursor of the next page, or null after the last."`
}

// NewList makes a page. next is empty for the last.
func NewList[T any](items []T, next string) List[T] {
	return List[T]{Items: items, Meta: Meta{NextCursor: OrNull(next)}}
}

// Paging selects a page.
type Paging struct {
	Limit  int    `query:"limit" minimum:"1" maximum:"100" default:"20" doc:"The most items to return."`
	Cursor string `query:"cursor" doc:"The next_cursor of the page before."`
}

// Size is the limit, or its default.
func (p Paging) Size() int { return cmp.Or(p.Limit, 20) }

// Accepted answers for work that was queued.
type Accepted struct {
	Accepted int      `json:"accepted" doc:"How many were taken."`
	Warnings []string `json:"warnings,omitempty" doc:"What looks wrong in the records that were taken."`
}

// OrNull turns a zero value into a null.
func OrNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// TimeOrNull turns the zero time into a null, and any other into UTC.
func TimeOrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}

// Or returns what p points to, or else the default.
func Or[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}

// Encode returns a value's JSON, with any invalid UTF-8 replaced.
func Encode(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// withMember adds a member to the JSON of an object, and keeps the value's bytes.
func withMember(object []byte, name string, value []byte) []byte {
	name = `"` + name + `":`
	if len(object) > len("{}") {
		name = "," + name
	}
	return slices.Concat(object[:len(object)-1], []byte(name), value, []byte("}"))
}
