package rest

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chainbell/chainbell/services/api/internal/problem"
)

// readBody returns the body as UTF-8. Content-Type is not looked at: curl sends JSON as a form unless told.
func readBody(req *http.Request, limit int, loan *Loan) ([]byte, error) {
	if req.Body == nil || req.Body == http.NoBody {
		return nil, nil
	}
	body, err := readDecompressed(req, limit, loan)
	// The transform copies, and no byte-order mark starts with an ASCII character.
	if err == nil && len(body) > 0 && body[0] >= utf8.RuneSelf {
		body, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	}
	var refusal *problem.Problem
	switch {
	case err == nil, errors.As(err, &refusal):
		return body, err
	case errors.Is(err, ErrTooLong):
		return nil, tooLarge(limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, problem.New(http.StatusRequestTimeout, "The body took too long to arrive.")
	}
	return nil, problem.Invalid("", "is cut short, or not in the encoding that it declares")
}

func readDecompressed(req *http.Request, limit int, loan *Loan) ([]byte, error) {
	switch strings.ToLower(req.Header.Get("Content-Encoding")) {
	case "", "identity":
		size := req.ContentLength
		if size == 0 {
			// In a request made in this process, 0 beside a body means unknown.
			size = -1
		}
		return loan.ReadAll(req.Body, size, limit)
	case "gzip":
		if req.ContentLength > int64(limit) {
			return nil, ErrTooLong
		}
		plain, err := gzip.NewReader(io.LimitReader(req.Body, int64(limit)))
		if err != nil {
			return nil, err
		}
		return loan.ReadAll(plain, -1, limit)
	}
	return nil, problem.New(http.StatusUnsupportedMediaType, "Content-Encoding must be gzip, or absent.")
}

func tooLarge(limit int) error {
	size := fmt.Sprintf("%d KiB", limit>>10)
	if limit >= 1<<20 {
		size = fmt.Sprintf("%d MiB", limit>>20)
	}
	return problem.TooLarge("", "is larger than this route's limit of %s", size)
}
