package audit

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

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
	"github.com/chainbell/chainbell/services/internal/layout"
)

const (
	// noTenant stands in a subject for the workspace or the project that an entry lacks.
	noTenant = "_"
	// entryOverhead is about what the broker stores beside an entry.
	entryOverhead = 128
	// smallBacklog is less than any tenant's share.
	smallBacklog = 32 << 10
)

// Subject is that of an audit entry of some bytes. The broker counts each subject's messages but not their bytes,
// so the subject ends in the size, as a power of two.
func Subject(workspaceID, projectID string, size int) string {
	return prefixOf(workspaceID) + cmp.Or(projectID, noTenant) + "." + strconv.Itoa(bits.Len(uint(size+entryOverhead)))
}

func prefixOf(workspaceID string) string {
	return broker.PrefixAudit + cmp.Or(workspaceID, noTenant) + "."
}

// tenantBacklog is the bytes of audit entries that wait for the recorder, each rounded up.
type tenantBacklog struct {
	Workspace, Project int64
	// Room is what all tenants' entries may take, or 0 if the broker has no known limit.
	Room int64
}

// measureBacklog measures a workspace's, and one of its projects'. It gives zeros while all tenants together have little.
func measureBacklog(ctx context.Context, b *broker.Broker, workspaceID, projectID string) (backlog tenantBacklog, err error) {
	stream, err := b.LeaderStream(ctx, broker.StreamAudit)
	if err != nil || stream.CachedInfo().State.Bytes < smallBacklog {
		return backlog, err
	}
	prefix := prefixOf(workspaceID)
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(prefix+">"))
	if err != nil {
		return backlog, err
	}
	for subject, count := range info.State.Subjects {
		project, size, _ := strings.Cut(strings.TrimPrefix(subject, prefix), ".")
		power, _ := strconv.ParseUint(size, 10, 5) // Only the subjects that Subject makes are here.
		backlog.Workspace += int64(count) << power
		if project == projectID {
			backlog.Project += int64(count) << power
		}
	}
	storage, err := capacity.Read(ctx, b)
	backlog.Room = layout.StricterLimit(max(info.Config.MaxBytes, 0), int64(storage.Limit/8))
	return backlog, err
}

// awaitRecorded returns once the recorder has taken the audit entries that a workspace has now.
func awaitRecorded(ctx context.Context, b *broker.Broker, workspaceID string) error {
	stream := b.Stream(broker.StreamAudit)
	subject := prefixOf(workspaceID) + ">"
	last, err := stream.GetLastMsgForSubject(ctx, subject)
	for waits := broker.NewBackOff(2*time.Millisecond, 50*time.Millisecond); err == nil; {
		if !broker.Sleep(ctx, waits.NextBackOff()) {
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
