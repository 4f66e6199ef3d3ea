package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// stamp identifies an attempt and orders it among its notification's.
type stamp = queries.AttemptStampsRow

func compareStamps(a, b stamp) int {
	return cmp.Or(cmp.Compare(a.AttemptedAt, b.AttemptedAt), cmp.Compare(a.DeliveryID, b.DeliveryID))
}

func stampOf(a *pb.Attempt) stamp {
	return stamp{AttemptedAt: a.GetAttemptedAt(), DeliveryID: sqldb.Text(a.GetDeliveryId())}
}

// loadStamps returns the stamps of each notification's attempts, by serial, earliest first.
func loadStamps(ctx context.Context, t *sqldb.Tx, serials []int64) (map[int64][]stamp, error) {
	if len(serials) == 0 {
		return nil, nil
	}
	stamps, err := t.AttemptStamps(ctx, serials)
	slices.SortFunc(stamps, compareStamps)
	bySerial := map[int64][]stamp{}
	for _, s := range stamps {
		bySerial[s.NotificationSerial] = append(bySerial[s.NotificationSerial], s)
	}
	return bySerial, err
}

// loadAttempts returns each notification's attempts, by serial, earliest first.
func loadAttempts(ctx context.Context, t *sqldb.Tx, serials []int64) (map[int64][]*pb.Attempt, error) {
	rows, err := t.Attempts(ctx, serials)
	bySerial := map[int64][]*pb.Attempt{}
	for _, row := range rows {
		attempt := &pb.Attempt{}
		if err := sqldb.Decode(row.Attempt, attempt); err != nil {
			return nil, err
		}
		bySerial[row.NotificationSerial] = append(bySerial[row.NotificationSerial], attempt)
	}
	for _, attempts := range bySerial {
		slices.SortFunc(attempts, func(a, b *pb.Attempt) int { return compareStamps(stampOf(a), stampOf(b)) })
	}
	return bySerial, err
}

// ChannelLogs lists a channel's attempts, newest first. The cursor returned is empty after the last page.
func (s *Store) ChannelLogs(
	ctx context.Context,
	projectID, channelID string,
	page sqldb.Page,
) (logs []Attempt, cursor string, err error) {
	from, err := page.Start(time.Time{})
	if err != nil {
		return nil, "", err
	}
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := newestAttempts(ctx, t, queries.NewestAttemptsParams{
			ChannelKey: sqldb.Key(projectID, channelID), BeforeAt: from.CreatedAt, BeforeSerial: from.Serial, Most: int64(page.Size() + 1),
		})
		if err != nil {
			return err
		}
		rows, cursor = sqldb.Cut(rows, page.Size(), attemptPosition)
		stamps, err := loadStamps(ctx, t, sqldb.Pluck(rows, func(a queries.NewestAttemptsRow) int64 { return a.NotificationSerial }))
		logs = make([]Attempt, 0, len(rows))
		for _, row := range rows {
			var attempt pb.Attempt
			if err := sqldb.Decode(row.Attempt, &attempt); err != nil {
				return err
			}
			if attempt.GetProjectId() == sqldb.ValidText(projectID) {
				rank, _ := slices.BinarySearchFunc(stamps[row.NotificationSerial], stampOf(&attempt), compareStamps)
				logs = append(logs, describeAttempt(&attempt, rank+1))
			}
		}
		return err
	})
	return logs, cursor, err
}

func attemptPosition(a queries.NewestAttemptsRow) sqldb.Position {
	return sqldb.Position{CreatedAt: a.AttemptedAt, Serial: a.Serial}
}

// newestAttempts merges the attempts that have rows of their own with those inside their notifications'.
func newestAttempts(ctx context.Context, t *sqldb.Tx, p queries.NewestAttemptsParams) ([]queries.NewestAttemptsRow, error) {
	rows, err := t.NewestAttempts(ctx, p)
	if err != nil {
		return nil, err
	}
	inner, err := t.NewestInnerAttempts(ctx, queries.NewestInnerAttemptsParams(p))
	for _, row := range inner {
		rows = append(rows, queries.NewestAttemptsRow(row))
	}
	slices.SortFunc(rows, func(a, b queries.NewestAttemptsRow) int {
		return sqldb.NewestFirst(attemptPosition(a), attemptPosition(b))
	})
	return rows, err
}

// CountRepeats counts, up to most, a channel's attempts from since on at notifications that had been tried before it.
func (s *Store) CountRepeats(ctx context.Context, projectID, channelID string, since time.Time, most int) (int, error) {
	var count int64
	err := s.View(ctx, func(ctx context.Context, t *sqldb.Tx) (err error) {
		count, err = t.CountRepeats(ctx, sqldb.Key(projectID, channelID), sqldb.Nanos(since), int64(most))
		return err
	})
	return int(count), err
}

// searchedAttempts bounds a search by an attempt's id. An index of those random ids would slow every write.
const searchedAttempts = 100_000

// NotificationOfAttempt returns the id of the notification that one of a channel's newest attempts carried.
func (s *Store) NotificationOfAttempt(ctx context.Context, projectID, channelID, deliveryID string) (string, error) {
	var ids []string
	err := s.View(ctx, func(ctx context.Context, t *sqldb.Tx) (err error) {
		ids, err = t.NotificationOfRecentAttempt(ctx, sqldb.Key(projectID, channelID), searchedAttempts, sqldb.Text(deliveryID))
		return err
	})
	if err != nil || len(ids) == 0 {
		return "", cmp.Or(err, sqldb.ErrNotFound)
	}
	return ids[0], nil
}

func describeAttempt(a *pb.Attempt, number int) Attempt {
	return Attempt{
		DeliveryID:     a.GetDeliveryId(),
		NotificationID: a.GetNotificationId(),
		ChannelID:      a.GetChannelId(),
		IsTest:         a.GetIsTest(),
		Number:         number,
		IsResend:       a.GetAttempt() == 0,
		Version:        a.GetVersion(),
		URL:            egress.MaskURL(a.GetUrl()), // One that format 2 left in the broker has its query in the clear.
		StatusCode:     int(a.GetStatusCode()),
		ResponseBody:   a.GetResponseBody(),
		Error:          a.GetError(),
		AttemptedAt:    sqldb.Instant(a.GetAttemptedAt()),
		Duration:       time.Duration(a.GetDuration()),
		IsSuccess:      a.GetIsSuccess(),
	}
}
