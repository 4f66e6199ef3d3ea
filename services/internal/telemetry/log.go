package telemetry

import (
	"bufio"
	"io"
	"sync"
	"time"
)

// LogWriter gathers log lines for a moment before it writes them: a system call for each attempt's line would cost a
// tenth of the attempt.
type LogWriter struct {
	mu     sync.Mutex
	buffer *bufio.Writer
	timer  *time.Timer
}

// NewLogWriter wraps w. Call Flush before the process ends.
func NewLogWriter(w io.Writer) *LogWriter { return &LogWriter{buffer: bufio.NewWriterSize(w, 64<<10)} }

// Write takes one whole line.
func (l *LogWriter) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer == nil {
		l.timer = time.AfterFunc(20*time.Millisecond, l.Flush)
	}
	if len(line) > l.buffer.Available() {
		// A failure shows in the write that follows.
		_ = l.buffer.Flush()
	}
	return l.buffer.Write(line)
}

// Flush writes what has gathered.
func (l *LogWriter) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = nil
	// There is nowhere left to report a failure to log.
	_ = l.buffer.Flush()
}
