package ingest

import "github.com/chainbell/chainbell/services/internal/broker"

const (
	maxBatchRecords = 500
	// framing is the most that protobuf adds to a record.
	framing = 8
)

// batch is the records of one broker message.
type batch struct {
	subject string
	records [][]byte
	bytes   int
	// isTraced says that one of the records is worth a span.
	isTraced bool
}

// packer fills batches, keeping each subject's records in order.
type packer struct {
	batches []batch
}

func (p *packer) add(subject string, raw []byte, isTraced bool) {
	size := len(raw) + framing
	i := len(p.batches) - 1
	for i >= 0 && p.batches[i].subject != subject {
		i--
	}
	if i < 0 || len(p.batches[i].records) == maxBatchRecords || p.batches[i].bytes+size > broker.BatchBytes {
		i = len(p.batches)
		p.batches = append(p.batches, batch{subject: subject})
	}
	p.batches[i].records = append(p.batches[i].records, raw)
	p.batches[i].bytes += size
	p.batches[i].isTraced = p.batches[i].isTraced || isTraced
}
