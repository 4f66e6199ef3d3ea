package datadir

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/integrity"
	"github.com/chainbell/chainbell/services/internal/layout"
)

const streamsPath = brokerName + "/jetstream/$G/streams"

// derived are the files that the broker makes again from the blocks.
var derived = []string{"index.db", "sched.db", "thw.db", "sources.db"}

// Audit is the directory's files, checked against their own checksums and against the last run's Witness.
type Audit struct {
	// Losses say what was stored and is now damaged or missing.
	Losses []string
	// Harmless say what is wrong but costs nothing.
	Harmless []string
	// Expected is how far each stream is known to have been stored.
	Expected integrity.Sequences

	dir        Dir
	checkpoint checkpoint
	// unsynced means that the machine may have lost power, and with it anything beyond Expected.
	unsynced bool
	// stopped means that format 1, which kept no witness, ended cleanly.
	stopped bool
	found   integrity.Sequences
	repairs []func() error
}

// Audit reads everything that the embedded broker has stored, and changes nothing. The broker must not be running.
func (d Dir) Audit() (*Audit, error) {
	a := &Audit{dir: d, Expected: integrity.Sequences{}, found: integrity.Sequences{}}
	err := d.readJSON(witnessName, &a.checkpoint)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.checkpoint = checkpoint{}
		a.Harmless = append(a.Harmless, fmt.Sprintf("the stored data is checked without the last run's evidence: %v", err))
	}
	a.stopped = errors.Is(err, fs.ErrNotExist) && !d.has(runningName)
	maps.Copy(a.Expected, a.checkpoint.Sequences)
	a.unsynced = err == nil && a.checkpoint.Files == nil && (a.checkpoint.Boot == "" || a.checkpoint.Boot != bootID())
	if !a.unsynced {
		for stream, sequence := range d.readAcks() {
			a.Expected[stream] = max(a.Expected[stream], sequence)
		}
	}
	if !d.HasBroker() {
		// The broker is the first of these to be made.
		if len(a.Expected) > 0 || d.has(historyName) || d.has(credentialsName) {
			a.Losses = append(a.Losses, fmt.Sprintf("%s is missing, with every key, channel and waiting notification", d.Broker()))
		}
		return a, nil
	}
	if err := a.compareFiles(); err != nil {
		return nil, err
	}
	for _, stream := range a.streams() {
		if a.checkpoint.Starting {
			a.finishSettings(stream)
		}
		if err := a.readStream(stream); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// streams names those to check. One that an upgrade retires counts until the upgrade may have deleted it.
func (a *Audit) streams() []string {
	format, _ := a.dir.Format() // The caller has checked it.
	names := layout.Streams(broker.Format)
	for _, name := range layout.Retired() {
		if 0 < format && format < broker.Format || a.dir.has(path.Join(streamsPath, name)) {
			names = append(names, name)
		}
	}
	return names
}

// lose notes a finding about a stream, or about the history.
func (a *Audit) lose(store, format string, args ...any) {
	finding := store + ": " + fmt.Sprintf(format, args...)
	if store == "the history" || slices.Contains(layout.Lasting(broker.Format), store) || slices.Contains(layout.Retired(), store) {
		a.Losses = append(a.Losses, finding)
	} else {
		a.Harmless = append(a.Harmless, finding)
	}
}

func (a *Audit) remove(names ...string) {
	for _, name := range names {
		a.repairs = append(a.repairs, func() error { return os.RemoveAll(a.dir.path(name)) })
	}
}

// rebuild has the broker learn a stream's state from its blocks.
func (a *Audit) rebuild(stream string) {
	for _, name := range derived {
		a.remove(path.Join(streamsPath, stream, "msgs", name))
	}
}

// compareFiles finds what has changed since a clean stop.
func (a *Audit) compareFiles() error {
	for _, name := range slices.Sorted(maps.Keys(a.checkpoint.Files)) {
		var limit int64
		if a.checkpoint.Files[name].CRC != 0 {
			limit = a.checkpoint.Files[name].Size
		}
		sum, err := a.dir.sum(name, limit)
		how := "has changed since serve stopped"
		switch {
		case errors.Is(err, fs.ErrNotExist):
			how = "is missing"
		case err != nil:
			return err
		case sum == a.checkpoint.Files[name]:
			continue
		}
		stream, inside, _ := strings.Cut(strings.TrimPrefix(name, streamsPath+"/"), "/")
		switch {
		case name == historyName:
			stream = "the history"
		case slices.Contains(derived, path.Base(name)):
			a.Harmless = append(a.Harmless, fmt.Sprintf("%s %s, and is made again", a.dir.path(name), how))
			a.rebuild(stream)
			continue
		case strings.HasPrefix(inside, "msgs/"):
			a.rebuild(stream)
		case strings.HasPrefix(inside, "obs/"):
			// A consumer that is made again starts from the beginning, which only repeats work.
			a.remove(path.Dir(name))
		default:
			// A stream that is made again finds its blocks.
			a.remove(path.Join(streamsPath, stream, "meta.inf"), path.Join(streamsPath, stream, "meta.sum"))
		}
		a.lose(stream, "%s %s", a.dir.path(name), how)
	}
	return nil
}

// finishSettings completes a change of a stream's settings, as an upgrade makes. The broker writes them and then their
// checksum, and after a kill between the two it would ignore the whole stream.
func (a *Audit) finishSettings(stream string) {
	settings, _ := os.ReadFile(a.dir.path(path.Join(streamsPath, stream, "meta.inf")))
	name := path.Join(streamsPath, stream, "meta.sum")
	sum := checksum(stream)
	sum.Write(settings)
	want := hex.AppendEncode(nil, sum.Sum(nil))
	stored, _ := os.ReadFile(a.dir.path(name))
	if json.Valid(settings) && !bytes.Equal(stored, want) {
		a.repairs = append(a.repairs, func() error { return a.dir.write(name, want) })
	}
}

func (a *Audit) readStream(stream string) error {
	// A purge that was cut short has its blocks in a folder beside msgs.
	names, err := fs.Glob(os.DirFS(string(a.dir)), path.Join(streamsPath, stream, "*msgs*", "*.blk"))
	if err != nil {
		return err
	}
	slices.SortFunc(names, func(x, y string) int { return blockIndex(x) - blockIndex(y) })
	for i, name := range names {
		data, err := os.ReadFile(a.dir.path(name))
		if err != nil {
			return err
		}
		if bytes.HasPrefix(data, []byte("cmp")) {
			// The operator has had the broker compress this stream. Its last block stays plain.
			continue
		}
		r := newBlock(stream, blockIndex(name), data).read()
		// A crash may leave a last write unfinished, and a power loss anything that wasn't synced.
		// The broker cuts such a tail off by itself.
		torn := !a.stopped && r.unfinished && i == len(names)-1 || a.unsynced && max(a.found[stream], r.lastBefore) >= a.Expected[stream]
		if r.faultAt >= 0 && !torn {
			a.lose(stream, "%s is damaged at byte %d", a.dir.path(name), r.faultAt)
			a.salvage(stream, name, 0)
		} else if r.faultAt >= 0 {
			r.last = r.lastBefore
		}
		a.found[stream] = max(a.found[stream], r.last)
	}
	found, expected := a.found[stream], a.Expected[stream]
	if found < expected {
		a.lose(stream, "it ends at message %d, and %d were stored", found, expected)
		if len(names) > 0 {
			a.salvage(stream, names[len(names)-1], expected)
		}
	}
	return nil
}

func blockIndex(name string) int {
	index, _ := strconv.Atoi(strings.TrimSuffix(path.Base(name), ".blk"))
	return index
}

func (a *Audit) salvage(stream, name string, through uint64) {
	a.rebuild(stream)
	a.repairs = append(a.repairs, func() error {
		data, err := os.ReadFile(a.dir.path(name))
		if err != nil {
			return err
		}
		return a.dir.write(name, newBlock(stream, blockIndex(name), data).salvage(through, time.Now().UnixNano()))
	})
}

// Repair drops what is damaged and keeps every good record, where the broker would drop all that follows the damage.
func (a *Audit) Repair() error {
	for _, repair := range a.repairs {
		if err := repair(); err != nil {
			return err
		}
	}
	return nil
}
