package queue

import (
	"iter"
	"strings"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
)

// Headers lists a message's headers. A queue's names are case-sensitive, and tracing libraries look for lower case.
func Headers(m destination.Message) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for name, values := range m.Header {
			if name == "Traceparent" || name == "Tracestate" {
				name = strings.ToLower(name)
			}
			if !yield(name, values[0]) {
				return
			}
		}
		yield("Content-Type", "application/json")
	}
}
