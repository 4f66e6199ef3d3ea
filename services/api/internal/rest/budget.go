package rest

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/chainbell/chainbell/services/api/internal/problem"
)

// smallBody is the most that is set aside on a sender's word alone.
const smallBody = 64 << 10

// ErrTooLong is what Loan.ReadAll gives past its limit.
var ErrTooLong = errors.New("too long")

// Budget bounds the memory of all the bodies held at one time.
type Budget struct {
	Bytes int64
	lent  atomic.Int64
}

// Loan is one request's part of a Budget.
type Loan struct {
	budget *Budget
	bytes  int64
}

// Loan starts an empty loan, which must be returned.
func (b *Budget) Loan() Loan { return Loan{budget: b} }

// Return gives the memory back.
func (l *Loan) Return() {
	l.budget.lent.Add(-l.bytes)
	l.bytes = 0
}

// ReadAll reads up to limit bytes. size is what the sender announced, or negative. Memory is borrowed as the bytes
// arrive, so a slow sender holds little, and is refused rather than waited for, so senders can't block one another.
func (l *Loan) ReadAll(r io.Reader, size int64, limit int) ([]byte, error) {
	if size > int64(limit) {
		return nil, ErrTooLong
	}
	// The spare byte is where the end, or an excess, shows.
	most, first := limit+1, 4<<10
	if size >= 0 {
		most, first = int(size)+1, smallBody
	}
	var body []byte
	for {
		if len(body) == cap(body) {
			room := max(4*cap(body), first)
			if room >= most/2 {
				// Growing again for the little that is left would copy the whole body.
				room = most
			}
			if !l.raise(int64(room)) {
				return nil, problem.Unavailable("Too many large bodies are in flight. Try again shortly.")
			}
			body = append(make([]byte, 0, room), body...)
		}
		n, err := r.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case len(body) == most:
			return nil, ErrTooLong
		case err == io.EOF:
			return body, nil
		case err != nil:
			return nil, err
		}
	}
}

func (l *Loan) raise(to int64) bool {
	ceiling := l.budget.Bytes
	if to > smallBody {
		// Large bodies leave a quarter, so that they never shut out small ones.
		ceiling -= ceiling / 4
	}
	lent := l.budget.lent.Add(to - l.bytes)
	l.bytes = to
	return lent <= ceiling
}
