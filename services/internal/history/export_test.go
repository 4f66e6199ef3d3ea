package history

import "testing"

// ShortenSteps lets a test of few rows take several steps.
func ShortenSteps(t *testing.T, size int) {
	before := stepSize
	stepSize = size
	t.Cleanup(func() { stepSize = before })
}
