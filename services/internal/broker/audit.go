package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// noTenant stands in a subject for the workspace or the project that an entry lacks.
	noTenant = "_"
	// auditOverhead is about what the broker stores beside an entry.
	auditOverhead = 128
	// smallAuditBacklog is less than any tenant's share.
	smallAuditBacklog = 32 << 10
)

// SubjectAudit is that of an audit entry of some bytes. The broker counts each subject's messages but not their bytes,
// so the subject ends in the size, as a power of two.
func SubjectAudit(workspaceID, projectID string, size int) string {
	return auditPrefixOf(workspaceID) + cmp.Or(projectID, noTenant) + "." + strconv.Itoa(bits.Len(uint(size+auditOverhead)))
}

func auditPrefixOf(workspaceID string) string {
	return PrefixAudit + cmp.Or(workspaceID, noTenant) + "."
}

// AuditBacklog is the bytes of audit entries that wait for the recorder, each rounded up.
type AuditBacklog struct {
	Workspace, Project int64
	// Room is what all tenants' entries may take, or 0 if the broker has no known limit.
	Room int64
}

// AuditBacklog measures a workspace's, and one of its projects'. It gives zeros while all tenants together have little.
func (b *Broker) AuditBacklog(ctx context.Context, workspaceID, projectID string) (backlog AuditBacklog, err error) {
	stream, err := b.ledStream(ctx, StreamAudit)
	if err != nil || stream.CachedInfo().State.Bytes < smallAuditBacklog {
		return backlog, err
	}
	prefix := auditPrefixOf(workspaceID)
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(prefix+">"))
	if err != nil {
		return backlog, err
	}
	for subject, count := range info.State.Subjects {
		project, size, _ := strings.Cut(strings.TrimPrefix(subject, prefix), ".")
		power, _ := strconv.ParseUint(size, 10, 5) // Only SubjectAudit's subjects are here.
		backlog.Workspace += int64(count) << power
		if project == projectID {
			backlog.Project += int64(count) << power
		}
	}
	storage, err := b.Storage(ctx)
	backlog.Room = lower(max(info.Config.MaxBytes, 0), int64(storage.Limit/8))
	return backlog, err
}

// AwaitAudit returns once the recorder has taken the audit entries that a workspace has now.
func (b *Broker) AwaitAudit(ctx context.Context, workspaceID string) error {
	stream := b.Stream(StreamAudit)
	subject := auditPrefixOf(workspaceID) + ">"
	last, err := stream.GetLastMsgForSubject(ctx, subject)
	for waits := NewBackOff(2*time.Millisecond, 50*time.Millisecond); err == nil; {
		if !Sleep(ctx, waits.NextBackOff()) {
			return fmt.Errorf("the recorder is behind with the audit log: %w", ctx.Err())
		}
		var first *jetstream.RawStreamMsg
		first, err = stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(subject))
		if err == nil && first.Sequence > last.Sequence {
			return nil
		}
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	return err
}
