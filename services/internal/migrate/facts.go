package migrate

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	format2 "github.com/chainbell/chainbell/proto/chainbell/format2/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
)

type blockName struct {
	chainGID, hash string
	class          format2.Class
}

type transactionName struct{ chainGID, txid string }

// judged is a block's last verdict.
type judged struct {
	*format2.Verdict
	sequence, height uint64
	// wasOrphaned is set if an earlier verdict took the block back.
	wasOrphaned bool
}

// teller makes facts. A fact's revision is the time of its message, which is later than all that the history has.
type teller struct {
	*converter
	blocks map[blockName]judged
	// dropped has the transactions with a drop to tell, and the last message that has each one's record.
	dropped  map[transactionName]uint64
	revision int64

	// open is the batch that is filling, for one chain, and hasBlock says which blocks' facts it has.
	open     batch.Builder
	chainGID string
	hasBlock map[blockName]bool
}

// kindOf splits a subject of the chains' stream. The kind is journal, reports, parts or sightings.
func kindOf(subject string) (chainGID, kind string) {
	chainGID, rest, _ := strings.Cut(strings.TrimPrefix(subject, broker.PrefixChain), ".")
	kind, _, _ = strings.Cut(rest, ".")
	return chainGID, kind
}

// newTeller reads the blocks' last verdicts, and the drops above a sequence. What it can't read, tell sets aside.
func (c *converter) newTeller(ctx context.Context, recorded uint64) (*teller, error) {
	t := &teller{converter: c, blocks: map[blockName]judged{}, dropped: map[transactionName]uint64{}, hasBlock: map[blockName]bool{}}
	return t, c.broker.Replay(ctx, broker.StreamChains, broker.PrefixChain+">", func(msg *jetstream.RawStreamMsg) error {
		var update format2.ChainUpdate
		var reports format2.Reports
		gid, kind := kindOf(msg.Subject)
		switch {
		case kind == "journal" && broker.Decode(msg.Header, msg.Data, &update) == nil:
			t.noteVerdicts(gid, msg.Sequence, &update)
		case msg.Sequence > recorded && msg.Subject == broker.SubjectReports(gid, "") && broker.Decode(msg.Header, msg.Data, &reports) == nil:
			for _, report := range reports.GetReports() {
				if report.GetDrop() != nil {
					t.dropped[transactionName{gid, report.GetTxid()}] = 0
				}
			}
		}
		return nil
	})
}

func (t *teller) noteVerdicts(chainGID string, sequence uint64, update *format2.ChainUpdate) {
	for _, b := range update.GetBlocks() {
		name := blockName{chainGID, b.GetHash(), b.GetClass()}
		block := t.blocks[name]
		block.height = b.GetHeight()
		t.blocks[name] = block
	}
	for _, v := range update.GetVerdicts() {
		name := blockName{chainGID, v.GetBlockHash(), v.GetClass()}
		before := t.blocks[name]
		wasOrphaned := before.wasOrphaned || before.GetState() == format2.BlockState_BLOCK_STATE_ORPHANED
		t.blocks[name] = judged{v, sequence, before.height, wasOrphaned}
	}
}

// noteRecords remembers where the dropped transactions' records are, since a drop has none and a fact needs one.
func (t *teller) noteRecords(msg *jetstream.RawStreamMsg) {
	if len(t.dropped) == 0 {
		return
	}
	gid, _ := kindOf(msg.Subject)
	for _, report := range reportsIn(msg).GetReports() {
		name := transactionName{gid, report.GetTxid()}
		_, isDropped := t.dropped[name]
		if isDropped && report.GetDrop() == nil {
			t.dropped[name] = msg.Sequence
		}
	}
}

// reportsIn returns a message's reports, or those in its sightings. It is nil for any other, and for an unreadable one.
func reportsIn(msg *jetstream.RawStreamMsg) *format2.Reports {
	reports, sightings := new(format2.Reports), new(format2.Sightings)
	gid, kind := kindOf(msg.Subject)
	switch {
	case kind == "reports" && broker.Decode(msg.Header, msg.Data, reports) == nil:
		return reports
	case kind == "sightings" && broker.Decode(msg.Header, msg.Data, sightings) == nil:
		reports.ChainGid = gid
		for _, sighting := range sightings.GetSightings() {
			if sighting.GetReport() != nil {
				reports.Reports = append(reports.Reports, sighting.GetReport())
			}
		}
		return reports
	}
	return nil
}

func (t *teller) tell(ctx context.Context, out *output, msg *jetstream.RawStreamMsg) error {
	gid, kind := kindOf(msg.Subject)
	if gid != t.chainGID {
		t.closeBatch(out)
		t.chainGID = gid
	}
	t.revision = max(t.revision+1, msg.Time.UnixNano())
	switch kind {
	case "journal":
		return t.tellEntry(ctx, out, msg)
	case "reports":
		return t.tellReports(ctx, out, msg)
	}
	return nil
}

func (t *teller) tellEntry(ctx context.Context, out *output, msg *jetstream.RawStreamMsg) error {
	update := new(format2.ChainUpdate)
	if err := broker.Decode(msg.Header, msg.Data, update); err != nil {
		return broker.Permanent(err)
	}
	for _, v := range update.GetVerdicts() {
		name := blockName{t.chainGID, v.GetBlockHash(), v.GetClass()}
		block := t.blocks[name]
		if block.sequence != msg.Sequence {
			continue
		}
		if t.open.IsFull() {
			t.closeBatch(out)
		}
		t.addBlock(out, name, block.state())
		if !block.wasOrphaned || block.state() == pb.TransactionState_TRANSACTION_STATE_ORPHANED {
			continue
		}
		// The block is back, and the history may have its transactions in a rival.
		err := t.broker.Scan(
			ctx,
			broker.StreamChains,
			broker.SubjectReports(t.chainGID, name.hash),
			func(msg *jetstream.RawStreamMsg) error {
				return t.tellReports(ctx, out, msg)
			},
		)
		if err != nil {
			return err
		}
	}
	status := update.GetStatus()
	if status.GetTip() != nil {
		convertEntry(update)
		t.open.Facts().Tip = &pb.TipFact{Revision: t.revision, Rank: status.GetTipRank()}
	}
	return nil
}

func (j judged) state() pb.TransactionState {
	switch j.GetState() {
	case format2.BlockState_BLOCK_STATE_CONFIRMED:
		return pb.TransactionState_TRANSACTION_STATE_CONFIRMED
	case format2.BlockState_BLOCK_STATE_ORPHANED:
		return pb.TransactionState_TRANSACTION_STATE_ORPHANED
	}
	return pb.TransactionState_TRANSACTION_STATE_INCLUDED
}

func (t *teller) addBlock(out *output, name blockName, state pb.TransactionState) {
	t.revision++
	block := t.blocks[name]
	fact := &pb.BlockFact{Hash: name.hash, Class: pb.Class(name.class), Revision: t.revision, State: state}
	switch above := block.GetHeadsAbove().(type) {
	case *format2.Verdict_Rank:
		fact.HeadsAbove = &pb.BlockFact_Rank{Rank: above.Rank}
	case *format2.Verdict_Depth:
		fact.HeadsAbove = &pb.BlockFact_Depth{Depth: uint64(max(int64(above.Depth), 0))}
	default:
		// In format 1 a block's height stands for its rank.
		if block.Verdict != nil && block.height > 0 {
			fact.HeadsAbove = &pb.BlockFact_Rank{Rank: int64(block.height)}
		}
	}
	t.open.AddBlock(fact)
	t.hasBlock[name] = true
	out.bytes += len(name.hash)
}

// tellReports tells all the reports that it can, and then returns a permanent error if one can't be read.
func (t *teller) tellReports(ctx context.Context, out *output, msg *jetstream.RawStreamMsg) (unreadable error) {
	reports := reportsIn(msg)
	if reports == nil {
		return broker.Permanent(errors.New("the message holds no reports"))
	}
	for _, report := range reports.GetReports() {
		var err error
		if report.GetDrop() != nil {
			err = t.tellDrop(ctx, out, report)
		} else {
			err = t.tellReport(ctx, out, reports, report, nil)
		}
		if broker.IsPermanent(err) {
			unreadable = err
		} else if err != nil {
			return err
		}
	}
	return unreadable
}

func (t *teller) tellDrop(ctx context.Context, out *output, drop *format2.Report) error {
	sequence := t.dropped[transactionName{t.chainGID, drop.GetTxid()}]
	if sequence == 0 {
		t.broker.Config.Logger.Error("the history will not show that a transaction was dropped, since its record has left the broker",
			"chain_gid", t.chainGID, "txid", drop.GetTxid())
		return nil
	}
	msg, err := t.broker.Stream(broker.StreamChains).GetMsg(ctx, sequence)
	if err != nil {
		return err
	}
	reports := reportsIn(msg)
	var last *format2.Report
	for _, report := range reports.GetReports() {
		if report.GetTxid() == drop.GetTxid() && report.GetDrop() == nil {
			last = report
		}
	}
	return t.tellReport(ctx, out, reports, last, drop.GetDrop())
}

// tellReport adds a fact for each owner of a report.
func (t *teller) tellReport(ctx context.Context, out *output, in *format2.Reports, report *format2.Report, drop *format2.Drop) error {
	raw, err := t.recordOf(ctx, in.GetBlockHash(), report)
	if err != nil {
		return err
	}
	tx, err := record.ParseStored(raw)
	if err != nil {
		return broker.Permanent(fmt.Errorf("the record of %s is unreadable: %w", report.GetTxid(), err))
	}
	owners := report.GetOwners()
	if len(owners) == 0 {
		owners, err = t.owners.find(ctx, tx)
	}
	if len(owners) == 0 {
		return err
	}
	name := blockName{t.chainGID, in.GetBlockHash(), report.GetClass()}
	state := t.blocks[name].state()
	var judgedBlocks []string
	switch {
	case drop != nil:
		state = pb.TransactionState_TRANSACTION_STATE_DROPPED
	case name.hash == "":
		state = pb.TransactionState_TRANSACTION_STATE_MEMPOOL
	default:
		judgedBlocks = []string{name.hash}
	}
	shared := out.record(raw)
	t.revision++
	revision := t.revision
	for _, owner := range owners {
		fact := &pb.TransactionFact{
			ProjectId: owner.GetProjectId(), Txid: report.GetTxid(), Revision: revision, State: state, ReplacedBy: drop.GetReplacedBy(),
			BlockHash: name.hash, BlockHeight: in.GetBlockHeight(), Class: pb.Class(name.class), JudgedBlocks: judgedBlocks,
			CreatedAt: int64(max(tx.CreatedAt.Sub(time.Unix(0, 0)), 0)), Failed: tx.Failed, Entries: owner.GetEntries(),
		}
		if !t.open.AddTransaction(fact, shared) {
			t.closeBatch(out)
			t.open.AddTransaction(fact, shared)
		}
		out.bytes += 4 * (len(owner.GetEntries()) + 64)
		if name.hash != "" && !t.hasBlock[name] {
			t.addBlock(out, name, pb.TransactionState_TRANSACTION_STATE_UNSPECIFIED)
		}
	}
	return nil
}

// recordOf returns a report's record, which it joins if the transaction came in parts.
func (t *teller) recordOf(ctx context.Context, blockHash string, report *format2.Report) ([]byte, error) {
	if report.GetParts() <= 1 {
		return report.GetRecord(), nil
	}
	name := []string{blockHash, report.GetTxid(), strconv.FormatUint(uint64(report.GetParts()), 10)}
	if report.GetIsRescan() && len(report.GetOwners()) > 0 {
		name = append(name, report.GetOwners()[0].GetProjectId())
	}
	subject := broker.PrefixChain + t.chainGID + ".parts." + broker.Token(strings.Join(name, "\n"))
	parts := make([][]byte, report.GetParts())
	missing := len(parts)
	err := t.broker.Scan(ctx, broker.StreamChains, subject, func(msg *jetstream.RawStreamMsg) error {
		var stored format2.Reports
		if broker.Decode(msg.Header, msg.Data, &stored) != nil || len(stored.GetReports()) != 1 {
			return nil //nolint:nilerr // The part then counts as missing.
		}
		// The first copy of a part counts.
		tx, err := record.ParseStored(stored.GetReports()[0].GetRecord())
		if err == nil && tx.Part.Of == report.GetParts() && parts[tx.Part.Number-1] == nil {
			parts[tx.Part.Number-1] = tx.Raw
			missing--
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if missing > 0 {
		return nil, broker.Permanent(fmt.Errorf("a part of %s is missing from the broker", report.GetTxid()))
	}
	joined, err := record.Join(parts)
	if err != nil {
		return nil, broker.Permanent(err)
	}
	return joined, nil
}

func (t *teller) closeBatch(out *output) {
	b := t.open.Take()
	clear(t.hasBlock)
	if b != nil {
		b.Facts.ChainGid = t.chainGID
		out.notifications = append(out.notifications, broker.BatchMessage(subjectRecorded, b))
	}
}

func (t *teller) publish(ctx context.Context, out *output) error {
	t.closeBatch(out)
	return out.publish(ctx, t.broker)
}
