package rest

import (
	"errors"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/chainbell/chainbell/services/api/internal/problem"
)

func TestBudget(t *testing.T) {
	budget := Budget{Bytes: 4 << 20}
	read := func(size int) (Loan, error) {
		loan := budget.Loan()
		body, err := loan.ReadAll(strings.NewReader(strings.Repeat("x", size)), int64(size), 16<<20)
		if err == nil && len(body) != size {
			t.Fatalf("read %d bytes of %d", len(body), size)
		}
		return loan, err
	}
	first, err := read(3<<20 - 1)
	if err != nil {
		t.Fatal(err)
	}
	second, err := read(1 << 20)
	if p, _ := problem.From(err); err == nil || p.Status != http.StatusServiceUnavailable {
		t.Errorf("a second large body gave %v; want a 503", err)
	}
	second.Return()
	if _, err := read(1 << 10); err != nil {
		t.Errorf("a small body beside a large one gave %v", err)
	}
	first.Return()
	if _, err := read(1 << 20); err != nil {
		t.Errorf("a large body after the first was returned gave %v", err)
	}
}

func TestAnnouncedSizeBorrowsLittle(t *testing.T) {
	stalled := errors.New("stalled")
	loan := (&Budget{Bytes: 64 << 20}).Loan()
	if _, err := loan.ReadAll(iotest.ErrReader(stalled), 16<<20, 16<<20); !errors.Is(err, stalled) || loan.bytes > smallBody {
		t.Errorf("ReadAll() = %v with %d bytes borrowed", err, loan.bytes)
	}
}

func TestABodyOfTheLimitIsNotCopiedForTheSpareByte(t *testing.T) {
	const limit = 1 << 20
	text := strings.Repeat("x", limit)
	loan := (&Budget{Bytes: 4 * limit}).Loan()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	body, err := loan.ReadAll(strings.NewReader(text), -1, limit)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; err != nil || len(body) != limit || spent > 2*limit {
		t.Errorf("read %d bytes, %v, and allocated %d", len(body), err, spent)
	}
}
