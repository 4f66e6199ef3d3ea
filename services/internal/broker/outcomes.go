package broker

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
)

// Outcomes packs what came of deliveries into messages for the recorder, in order. The zero value is empty.
type Outcomes struct {
	messages    []Message
	open        *pb.Outcomes
	bytes, rows int
}

// Attempted records an attempt.
func (o *Outcomes) Attempted(a *pb.Attempt) {
	o.makeRoom(a)
	o.open.Attempts = append(o.open.Attempts, a)
}

// Parked has a delivery wait in the history.
func (o *Outcomes) Parked(p *pb.Parked) {
	o.makeRoom(p)
	o.open.Parked = append(o.open.Parked, p)
}

// Finished takes a claimed delivery out of the history's table.
func (o *Outcomes) Finished(p *pb.Parked) {
	o.makeRoom(p)
	o.open.Finished = append(o.open.Finished, p)
}

// Released lets a claimed delivery be claimed again.
func (o *Outcomes) Released(p *pb.Parked) {
	o.makeRoom(p)
	o.open.Released = append(o.open.Released, p)
}

// Messages returns all that was added.
func (o *Outcomes) Messages() []Message { return o.messages }

func (o *Outcomes) makeRoom(member proto.Message) {
	const framing = 4
	size := proto.Size(member) + framing
	if o.open == nil || o.bytes+size > batch.MaxBytes || o.rows == batch.MaxRows {
		o.open, o.bytes, o.rows = &pb.Outcomes{}, 0, 0
		o.messages = append(o.messages, Message{Subject: SubjectAttempts, Body: o.open})
	}
	o.bytes += size
	o.rows++
}
