package rest

import (
	"bytes"
	"errors"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
)

// Patch is a JSON merge patch (RFC 7396) for a T.
type Patch[T any] struct {
	call *Call
	raw  []byte
}

func newPatch[T any](call *Call, readOnly []string) (Patch[T], error) {
	if len(bytes.TrimSpace(call.Body)) == 0 {
		return Patch[T]{}, problem.Invalid("", "must be a JSON object")
	}
	raw, err := object(call.Body, readOnly)
	if err != nil {
		return Patch[T]{}, err
	}
	// An unknown member set to null would vanish in the merge. A known one's faults are better described after it.
	var refusal *problem.Problem
	if errors.As(Unmarshal(raw, new(T)), &refusal) && refusal.Fields[0].Reason == unknownField {
		return Patch[T]{}, refusal
	}
	return Patch[T]{call, raw}, nil
}

// Apply returns the patched value, checked as a new one would be. It may be called again after a lost race.
func (p Patch[T]) Apply(current T) (patched T, err error) {
	if err := p.call.CheckMatch(); err != nil {
		return patched, err
	}
	document, err := model.Encode(current)
	if err != nil {
		return patched, err
	}
	merged, err := jsonpatch.MergePatch(document, p.raw)
	if err != nil {
		return patched, problem.Invalid("", "is not a JSON merge patch")
	}
	err = p.call.Decode(merged, &patched)
	return patched, err
}
