package config

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/chainbell/chainbell/services/retryscheduler"
)

// value is a flag whose text goes through a function.
type value struct {
	text string
	set  func(string) error
}

func (v *value) String() string { return v.text }
func (v *value) Type() string   { return "value" }

func (v *value) Set(text string) error {
	v.text = strings.TrimSpace(text)
	return v.set(v.text)
}

func parsed[T any](into *T, initial string, parse func(string) (T, error)) pflag.Value {
	if initial != "" {
		*into, _ = parse(initial) // a test checks the defaults
	}
	return &value{initial, func(text string) (err error) {
		*into, err = parse(text)
		return err
	}}
}

// listOf is a list separated by commas or spaces. The flag replaces the default, and adds to itself when repeated.
func listOf[T any](into *[]T, initial string, parse func(string) (T, error)) pflag.Value {
	var given []T
	v := &value{initial, func(text string) error {
		for _, item := range strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(",; \t\n", c) }) {
			one, err := parse(item)
			if err != nil {
				return fmt.Errorf("%q %w", item, err)
			}
			given = append(given, one)
		}
		*into = given
		return nil
	}}
	_ = v.set(initial) // a test checks the defaults
	given = nil
	return v
}

// parseDuration also takes whole days, since retention is thought of in those.
func parseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(text)
	days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16)
	if err == nil && strings.HasSuffix(text, "d") {
		text = fmt.Sprintf("%dh", 24*days)
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("must be a time above zero with its unit, such as 30s, 10m, 2h or 7d")
	}
	return d, nil
}

func parseStep(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if d > retryscheduler.MaxStep {
		return 0, errors.New("is longer than the limit of 7d")
	}
	return d, err
}

func parseSyncInterval(text string) (time.Duration, error) {
	if strings.EqualFold(text, "always") {
		return 0, nil
	}
	d, err := parseDuration(text)
	if err != nil {
		return 0, errors.New("must be always, or a time such as 1s")
	}
	return d, nil
}

func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < 1<<20 || size > 1<<60 {
		return 0, errors.New("must be a size from 1MiB to 1EiB, such as 20GiB")
	}
	return int64(size), nil
}

func parsePrefix(text string) (netip.Prefix, error) {
	addr, err := netip.ParseAddr(text)
	if err == nil {
		addr = addr.Unmap()
		return addr.Prefix(addr.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, errors.New("must be a range such as 10.0.0.0/8, or an address")
	}
	return prefix.Masked(), nil
}

func parseEgressIP(text string) (string, error) {
	_, err := parsePrefix(text)
	return text, err
}

// parseNATSListen allows only loopback, since the embedded broker asks for no credentials.
func parseNATSListen(text string) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(strings.Replace(text, "localhost:", "127.0.0.1:", 1))
	if err != nil || !address.Addr().IsLoopback() {
		return address, errors.New("must be a loopback address such as 127.0.0.1:4222; for other machines use an external broker")
	}
	return address, nil
}

func parseLogFormat(text string) (string, error) {
	text = strings.ToLower(text)
	if text != "auto" && text != "text" && text != "json" {
		return "", errors.New("must be text, json or auto")
	}
	return text, nil
}

// Ranges is a flag for a list of address ranges.
func Ranges(into *[]netip.Prefix) pflag.Value { return listOf(into, "", parsePrefix) }

// Duration is a flag for a time above zero.
func Duration(into *time.Duration) pflag.Value { return parsed(into, "", parseDuration) }
