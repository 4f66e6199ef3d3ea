// Package datadir is the directory in which `serve` keeps everything.
package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/layout"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// Default is the directory used without --data-dir.
const Default = "./chainbell-data"

const brokerName, historyName, keyName, credentialsName = "nats", "history.db", "encryption.key", "credentials.json"

// ErrInUse means that another process has the directory.
var ErrInUse = errors.New("is in use by another chainbell serve")

// Dir is a data directory's path.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Broker is where the embedded broker stores its streams.
func (d Dir) Broker() string { return d.path(brokerName) }

// DatabaseURL names the SQLite history.
func (d Dir) DatabaseURL() string { return "sqlite:" + d.path(historyName) }

// CredentialsPath is where the first start saves its keys.
func (d Dir) CredentialsPath() string { return d.path(credentialsName) }

// HasBroker reports whether an embedded broker has run here.
func (d Dir) HasBroker() bool { return d.has(brokerName) }

// HasHistory reports whether the SQLite history is here.
func (d Dir) HasHistory() bool { return d.has(historyName) }

func (d Dir) has(name string) bool {
	_, err := os.Stat(d.path(name))
	return err == nil
}

// Lock creates the directory if need be, takes it for this process, and checks its format.
func (d Dir) Lock() (unlock func(), err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	}
	lock := flock.New(d.path("lock"))
	got, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	}
	if !got {
		return nil, fmt.Errorf("--data-dir: %s %w", d, ErrInUse)
	}
	// The lock goes with the process in any case.
	unlock = func() { _ = lock.Unlock() }

	if _, err := d.Format(); err != nil {
		unlock()
		return nil, fmt.Errorf("--data-dir: %w", err)
	}
	return unlock, nil
}

// Format is 0 for a new directory. A later release's is an error.
func (d Dir) Format() (int, error) {
	data, err := os.ReadFile(d.path("format"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	text := strings.TrimSpace(string(data))
	if err == nil {
		err = layout.CheckFormat(string(d), text)
	}
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(text)
}

// Stamp gives the directory a format, so that the releases before it refuse it. It comes before any other change.
func (d Dir) Stamp(format int) error {
	found, err := d.Format()
	if err != nil || found == format {
		return err
	}
	return d.write("format", []byte(strconv.Itoa(format)+"\n"))
}

// CopyTo copies the directory's files into one that is empty.
func (d Dir) CopyTo(other Dir) error {
	files := os.DirFS(string(d))
	if err := os.CopyFS(other.Broker(), os.DirFS(d.Broker())); err != nil {
		return err
	}
	for _, name := range []string{"format", keyName, runningName, historyName, historyName + "-wal", witnessName, acksName} {
		if err := other.copyFile(files, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (d Dir) copyFile(from fs.FS, name string) error {
	source, err := from.Open(name)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(d.path(name), os.O_CREATE|os.O_WRONLY|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// EncryptionKey reads the key, or makes one for a directory that has no secrets yet.
func (d Dir) EncryptionKey() (string, error) {
	key, err := os.ReadFile(d.path(keyName))
	if !errors.Is(err, fs.ErrNotExist) {
		return string(key), err
	}
	if d.HasBroker() {
		return "", fmt.Errorf("--encryption-key is needed: %s holds data, but no %s", d, keyName)
	}
	made := secret.NewEncryptionKey()
	return made, d.SaveEncryptionKey(made)
}

// SaveEncryptionKey writes what EncryptionKey reads.
func (d Dir) SaveEncryptionKey(key string) error {
	return d.write(keyName, []byte(strings.TrimSpace(key)+"\n"))
}

// Clear deletes the broker's and the history's data, and the evidence of them.
func (d Dir) Clear() (err error) {
	for _, name := range []string{brokerName, historyName, historyName + "-wal", historyName + "-shm", witnessName, acksName, revokedName} {
		err = errors.Join(err, os.RemoveAll(d.path(name)))
	}
	return err
}

// SaveCredentials writes the first start's keys.
func (d Dir) SaveCredentials(c catalog.Credentials) error { return d.writeJSON(credentialsName, c) }

// Credentials reads them, if the operator has kept the file.
func (d Dir) Credentials() (c catalog.Credentials, err error) {
	err = d.readJSON(credentialsName, &c)
	return c, err
}

// Running tells commands on the same machine how to reach the `serve` that has the directory.
type Running struct {
	// APIURL has no /v1.
	APIURL string `json:"api_url"`
	// BrokerSocket is a Unix socket to the embedded broker.
	BrokerSocket string `json:"broker_socket,omitempty"`
}

const runningName = "serve.json"

// Announce writes where this process listens, until withdraw is called.
func (d Dir) Announce(r Running) (withdraw func(), err error) {
	// A file left behind only gives a refused connection.
	return func() { _ = os.Remove(d.path(runningName)) }, d.writeJSON(runningName, r)
}

// Running reads what Announce wrote.
func (d Dir) Running() (r Running, err error) {
	err = d.readJSON(runningName, &r)
	return r, err
}

func (d Dir) readJSON(name string, into any) error {
	data, err := os.ReadFile(d.path(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is not valid JSON", d.path(name))
	}
	return nil
}

func (d Dir) writeJSON(name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return d.write(name, append(data, '\n'))
}

// write makes a file appear whole or not at all, with mode 0600, and on the disk before anything depends on it.
func (d Dir) write(name string, data []byte) error {
	file, err := os.CreateTemp(string(d), filepath.Base(name)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), d.path(name))
}
