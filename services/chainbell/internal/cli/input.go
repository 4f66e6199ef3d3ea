package cli

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// input is a file as UTF-8, whatever its byte order mark, and whether or not it is gzipped.
type input struct {
	io.Reader
	io.Closer
	name string
}

func (c *call) open(ctx context.Context, path string) (*input, error) {
	var (
		name = path
		file io.ReadCloser
		err  error
	)
	if path == "-" {
		name = "standard input"
		file = interruptible(ctx, c.cmd.InOrStdin())
	} else {
		file, err = os.Open(path)
		if err != nil {
			return nil, err
		}
	}
	buffered := bufio.NewReader(file)
	var plain io.Reader = buffered
	// A file too short to peek at is not gzipped, and any other fault comes again with the first read.
	start, _ := buffered.Peek(2)
	if bytes.Equal(start, []byte{0x1f, 0x8b}) {
		plain, err = gzip.NewReader(buffered)
		if err != nil {
			file.Close()
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return &input{transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), file, name}, nil
}

// interruptible lets Ctrl-C end a read that waits for a terminal or a pipe.
func interruptible(ctx context.Context, source io.Reader) io.ReadCloser {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, source)
		w.CloseWithError(err)
	}()
	return r
}
