package cli

import (
	"bufio"
	"bytes"
	"compress/gzip"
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

func (c *call) open(path string) (*input, error) {
	name, file := "standard input", io.NopCloser(c.cmd.InOrStdin())
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		name, file = path, opened
	}
	buffered := bufio.NewReader(file)
	var plain io.Reader = buffered
	// A file too short to peek at is not gzipped, and any other fault comes again with the first read.
	if start, _ := buffered.Peek(2); bytes.Equal(start, []byte{0x1f, 0x8b}) {
		var err error
		if plain, err = gzip.NewReader(buffered); err != nil {
			file.Close()
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return &input{transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), file, name}, nil
}
