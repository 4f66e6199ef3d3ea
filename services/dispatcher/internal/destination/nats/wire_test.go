package nats

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"
)

func passedOn(wire string) (string, error) {
	got, err := io.ReadAll(&checkedConn{from: bufio.NewReaderSize(strings.NewReader(wire), mostBytes)})
	return string(got), err
}

const sound = "PING\r\nMSG a 1 12\r\nMSG a 1 99\r\n\r\nHMSG a 1 2 2\r\n\r\n\r\n-ERR 'no'\r\n"

var unsound = []string{
	"MSG a 1 99999999999\r\n", "hmsg a 1 2 20000\r\n", "MSG a 1 -1\r\n", "MSG a 1 5\r2\r\n", "MSG a 1 2\t20000\r\n",
	"MSG a 1 1\r\nx\nMSG", "PING\n", strings.Repeat("x", 2*mostBytes),
}

func TestOnlySmallMessagesReachTheClient(t *testing.T) {
	if got, err := passedOn(sound); got != sound || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for _, wire := range unsound {
		if got, err := passedOn(sound + wire); got != sound || !errors.Is(err, errNotNATS) {
			t.Errorf("%.40q gave %q, %v", wire, got, err)
		}
	}
}

func FuzzCheckedConn(f *testing.F) {
	for _, wire := range unsound {
		f.Add(sound + wire)
	}
	f.Fuzz(func(t *testing.T, wire string) {
		if got, _ := passedOn(wire); !strings.HasPrefix(wire, got) || got != "" && !strings.HasSuffix(got, "\r\n") {
			t.Errorf("%q was passed on as %q", wire, got)
		}
	})
}
