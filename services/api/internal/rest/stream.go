package rest

import (
	"io"
	"net/http"
	"time"
)

const dispositionHeader = "Content-Disposition"

// Stream returns the body of the answer of a route that Streams, as a file to download. Until the first write, an error
// from the handler is answered as usual. After it, an error breaks the connection.
func (c *Call) Stream(filename string) io.Writer { return stream{c.response, c.streams, filename} }

type stream struct {
	w                   http.ResponseWriter
	mediaType, filename string
}

func (s stream) Write(data []byte) (int, error) {
	header := s.w.Header()
	if !hasStreamed(s.w) {
		header.Set(dispositionHeader, `attachment; filename="`+s.filename+`"`)
		header.Set("Content-Type", s.mediaType+"; charset=utf-8")
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
	}
	// Each piece has its own time. A caller in this process has no deadline to set.
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(writeTimeout))
	return s.w.Write(data)
}

func hasStreamed(w http.ResponseWriter) bool { return w.Header().Get(dispositionHeader) != "" }
