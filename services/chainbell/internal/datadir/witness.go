package datadir

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/integrity"
	"github.com/chainbell/chainbell/services/internal/layout"
)

// A file can't tell what was cut off it, so these three say what the broker should hold.
const (
	// witnessName is synced, and says only what the broker has synced too.
	witnessName = "witness.json"
	// acksName has each stream's last acknowledged sequence. It outlasts a kill, but not a power loss.
	acksName = "witness.acks"
	// revokedName lists the catalog's deleted keys, members and projects, so that no loss can bring one back.
	revokedName = "witness.revoked"

	// An entry of acksName is a name, a sequence, and the sequence's complement as a check.
	ackName, ackSize = 48, 64
	// mostSummed bounds the bytes of the streams, and those of the history, whose checksums a stop takes.
	mostSummed = 256 << 20
)

// checkpoint is what the witness saves for the next start to check the files against.
type checkpoint struct {
	// Boot changes when the machine restarts. Until then, nothing that was written is lost for want of a sync.
	Boot      string              `json:"boot"`
	Sequences integrity.Sequences `json:"sequences"`
	// Starting is set while the streams' settings may be changing.
	Starting bool `json:"starting,omitempty"`
	// Files are set by a clean stop, by their paths in the directory.
	Files map[string]fileSum `json:"files,omitempty"`
}

type fileSum struct {
	Size int64 `json:"size"`
	// CRC is 0 beyond mostSummed. Records in blocks have their own.
	CRC uint32 `json:"crc,omitempty"`
}

// bootID is empty where the system has none. Every unclean stop then counts as a power loss.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// sum takes the checksum only of a file that is no larger than a limit.
func (d Dir) sum(name string, limit int64) (fileSum, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return fileSum{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return fileSum{}, err
	}
	crc := crc32.NewIEEE()
	if info.Size() <= limit {
		_, err = io.Copy(crc, file)
	}
	return fileSum{info.Size(), crc.Sum32()}, err
}

func (d Dir) readAcks() integrity.Sequences {
	acks := integrity.Sequences{}
	data, _ := os.ReadFile(d.path(acksName)) // Without it, the synced sequences still hold.
	for entry := range slices.Chunk(data, ackSize) {
		if len(entry) == ackSize && le.Uint64(entry[ackName:]) == ^le.Uint64(entry[ackName+8:]) {
			acks[string(bytes.TrimRight(entry[:ackName], "\x00"))] = le.Uint64(entry[ackName:])
		}
	}
	return acks
}

// Witness keeps evidence of what the embedded broker holds, for the next start's Audit. Its writes are best effort: one
// that fails leaves older evidence, which is still true.
type Witness struct {
	// Revoked are the catalog keys that earlier runs noted.
	Revoked []string

	dir     Dir
	streams []string

	mu            sync.Mutex
	acks, revoked *os.File
	noted         map[string]bool
	acknowledged  integrity.Sequences
	synced        integrity.Sequences
}

// Witness starts the evidence of a new run, once the audit has passed or been repaired, and before the broker starts.
func (a *Audit) Witness() (w *Witness, err error) {
	w = &Witness{
		dir:          a.dir,
		streams:      layout.Lasting(broker.Format),
		noted:        map[string]bool{},
		acknowledged: integrity.Sequences{},
		synced:       integrity.Sequences{},
	}
	for stream, sequence := range a.checkpoint.Sequences {
		w.synced[stream] = min(sequence, a.found[stream])
	}
	revoked, err := os.ReadFile(a.dir.path(revokedName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	w.Revoked = strings.Fields(string(revoked))
	for _, key := range w.Revoked {
		w.noted[key] = true
	}
	w.acks, err = os.OpenFile(a.dir.path(acksName), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	w.revoked, err = os.OpenFile(a.dir.path(revokedName), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, errors.Join(err, w.acks.Close())
	}
	for stream, sequence := range a.found {
		w.Acknowledged(stream, sequence)
	}
	return w, a.dir.writeJSON(witnessName, checkpoint{Boot: bootID(), Sequences: w.synced, Starting: true})
}

// Started notes that the streams are set up.
func (w *Witness) Started() error {
	return w.dir.writeJSON(witnessName, checkpoint{Boot: bootID(), Sequences: w.synced})
}

// Acknowledged notes that the broker has stored a stream up to a sequence.
func (w *Witness) Acknowledged(stream string, sequence uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	slot := slices.Index(w.streams, stream)
	if slot >= 0 && sequence > w.acknowledged[stream] {
		w.acknowledged[stream] = sequence
		entry := make([]byte, ackName, ackSize)
		copy(entry, stream)
		_, _ = w.acks.WriteAt(le.AppendUint64(le.AppendUint64(entry, sequence), ^sequence), int64(slot)*ackSize)
	}
}

// Revoke notes that a key of the catalog is deleted for good.
func (w *Witness) Revoke(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.noted[key] {
		// The line before may be unfinished.
		_, err := w.revoked.WriteString("\n" + key)
		w.noted[key] = err == nil
	}
}

// Synced notes sequences that the broker has had the time to sync.
func (w *Witness) Synced(sequences integrity.Sequences) error {
	if maps.Equal(sequences, w.synced) {
		return nil
	}
	w.synced = sequences
	return w.dir.writeJSON(witnessName, checkpoint{Boot: bootID(), Sequences: sequences})
}

// Close notes every file as it is. The broker and the history must have been closed.
func (w *Witness) Close() error {
	last := checkpoint{Boot: bootID(), Sequences: w.acknowledged, Files: map[string]fileSum{}}
	left := int64(mostSummed)
	err := fs.WalkDir(os.DirFS(string(w.dir)), streamsPath, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			// The small files have no checksums of their own.
			last.Files[name], err = w.dir.sum(name, max(left, 64<<10))
			left -= last.Files[name].Size
		}
		return err
	})
	// A log beside the history means that it is still open somewhere, and may yet change.
	if err == nil && w.dir.has(historyName) && !w.dir.has(historyName+"-wal") {
		last.Files[historyName], err = w.dir.sum(historyName, mostSummed)
	}
	err = errors.Join(err, w.acks.Close(), w.revoked.Close())
	if err != nil {
		return err
	}
	return w.dir.writeJSON(witnessName, last)
}
