package nats

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/queue"
)

// mostBytes bounds a line of the protocol, and a message to us. Those are only acknowledgements.
const mostBytes = 16 << 10

const errNotNATS = queue.Refusal("the server's answer is not that of a NATS server")

// dial reads the server's greeting and starts TLS itself, so that the client gets only what has been checked.
func dial(ctx context.Context, dialer *queue.Dialer, address string, needsTLS bool, config *tls.Config) (net.Conn, error) {
	conn, err := dialer.Dial(address)
	if err != nil {
		return nil, err
	}
	checked := &checkedConn{Conn: conn, from: bufio.NewReaderSize(conn, mostBytes)}
	line, err := checked.readLine()
	if err != nil {
		return nil, err
	}
	info, isGreeting := bytes.CutPrefix(line, []byte("INFO "))
	if !isGreeting {
		return nil, errNotNATS
	}
	checked.line = bytes.Clone(line)
	requiresTLS := gjson.GetBytes(info, "tls_required").Bool()
	switch {
	case !needsTLS && !requiresTLS:
		return checked, nil
	case !requiresTLS && !gjson.GetBytes(info, "tls_available").Bool():
		return nil, errors.New("tls: the NATS server does not offer it")
	}
	checked.Conn, err = queue.Secure(ctx, conn, address, config)
	if err != nil {
		return nil, err
	}
	checked.from.Reset(checked.Conn)
	return checked, nil
}

// dialled hands the client the connection that dial made, once.
type dialled struct{ conn net.Conn }

func (d *dialled) Dial(string, string) (net.Conn, error) {
	conn := d.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	d.conn = nil
	return conn, nil
}

func (*dialled) SkipTLSHandshake() bool { return true }

// checkedConn refuses a large message. The client allocates whatever size a server announces, so one line from a
// tenant's server could otherwise end the process.
type checkedConn struct {
	net.Conn
	from *bufio.Reader
	// line is what remains to be passed on of the latest line, with the message that it announced.
	line []byte
}

func (c *checkedConn) Read(p []byte) (int, error) {
	if len(c.line) == 0 {
		line, err := c.readFrame()
		if err != nil {
			return 0, err
		}
		c.line = line
	}
	n := copy(p, c.line)
	c.line = c.line[n:]
	return n, nil
}

var lineEnd = []byte("\r\n")

func (c *checkedConn) readLine() ([]byte, error) {
	line, err := c.from.ReadSlice('\n')
	switch {
	case err != nil && !errors.Is(err, bufio.ErrBufferFull):
		return nil, err
	case err != nil || !bytes.HasSuffix(line, lineEnd) || bytes.IndexByte(line, '\r') != len(line)-2:
		return nil, errNotNATS
	}
	return line, nil
}

// readFrame reads a line. MSG and HMSG end with the size of what follows them, which is read too.
func (c *checkedConn) readFrame() ([]byte, error) {
	line, err := c.readLine()
	if err != nil || !bytes.ContainsAny(line[:1], "MmHh") {
		return line, err
	}
	size, err := strconv.ParseUint(string(line[bytes.LastIndexByte(line, ' ')+1:len(line)-2]), 10, 32)
	if err != nil || size > mostBytes {
		return nil, errNotNATS
	}
	frame := make([]byte, len(line)+int(size)+len(lineEnd))
	copy(frame, line)
	if _, err := io.ReadFull(c.from, frame[len(line):]); err != nil {
		return nil, err
	}
	if !bytes.HasSuffix(frame, lineEnd) {
		return nil, errNotNATS
	}
	return frame, nil
}
