package destination

import (
	"bytes"

	"github.com/chainbell/chainbell/services/internal/egress"
)

// minRedacted keeps a header value such as "1" or "true" from garbling replies.
const minRedacted = 8

// Secrets must not reach the history, even if a destination sends them back.
type Secrets [][]byte

// Add notes more of them.
func (s *Secrets) Add(values ...string) {
	for _, value := range values {
		if len(value) >= minRedacted {
			*s = append(*s, []byte(value))
		}
	}
}

// Redact masks them in a text.
func (s Secrets) Redact(text []byte) []byte {
	for _, hidden := range s {
		if bytes.Contains(text, hidden) {
			text = bytes.ReplaceAll(text, hidden, []byte(egress.Mask))
		}
	}
	return text
}
