package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// maxAttempts is how many attempt ids each notification owns, starting at its serial times this. Keeping a
// notification's attempts in one range of the primary key saves an index.
const maxAttempts = 1 << 24

// ownedBySerial is true of the attempts a of the notification whose serial is serials.value.
const ownedBySerial = `a.id >= serials.value << 24 AND a.id < (serials.value + 1) << 24`

// stamp identifies an attempt and orders it among its notification's.
type stamp struct {
	id, attemptedAt, deliveryKey int64
}

func (s stamp) compare(other stamp) int {
	return cmp.Or(cmp.Compare(s.attemptedAt, other.attemptedAt), cmp.Compare(s.deliveryKey, other.deliveryKey))
}

// storedAttempt is a row of the attempts table.
type storedAttempt struct {
	stamp
	message []byte
}

const attemptColumns = "a.id, a.attempted_at, a.delivery_key, a.message"

func (s *storedAttempt) fields() []any {
	return []any{&s.id, &s.attemptedAt, &s.deliveryKey, &s.message}
}

// loadStamps returns the stamps of each notification's attempts, by serial, earliest first.
func loadStamps(t *tx, serials []int64) (map[int64][]stamp, error) {
	if len(serials) == 0 {
		return nil, nil
	}
	stamps, err := collect(t, func(s *stamp) []any { return []any{&s.id, &s.attemptedAt, &s.deliveryKey} },
		`SELECT a.id, a.attempted_at, a.delivery_key`+t.dialect.attemptsOfSerials(), serials)
	slices.SortFunc(stamps, stamp.compare)
	bySerial := map[int64][]stamp{}
	for _, s := range stamps {
		bySerial[s.id/maxAttempts] = append(bySerial[s.id/maxAttempts], s)
	}
	return bySerial, err
}

// loadAttempts returns each notification's attempts, by serial, earliest first.
func loadAttempts(t *tx, serials []int64) (map[int64][]*pb.Attempt, error) {
	stored, err := collect(t, (*storedAttempt).fields, `SELECT `+attemptColumns+t.dialect.attemptsOfSerials(), serials)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(stored, func(a, b storedAttempt) int { return a.compare(b.stamp) })
	bySerial := map[int64][]*pb.Attempt{}
	for _, s := range stored {
		attempt := &pb.Attempt{}
		if err := proto.Unmarshal(s.message, attempt); err != nil {
			return nil, err
		}
		bySerial[s.id/maxAttempts] = append(bySerial[s.id/maxAttempts], attempt)
	}
	return bySerial, nil
}

// ChannelLogs lists a channel's attempts, newest first. The cursor returned is empty after the last page.
func (s *Store) ChannelLogs(ctx context.Context, projectID, channelID string, page Page) ([]Attempt, string, error) {
	from, err := page.start()
	if err != nil {
		return nil, "", err
	}
	var stored []storedAttempt
	var stamps map[int64][]stamp
	var cursor string
	err = s.read(ctx, func(t *tx) (err error) {
		stored, err = collect(t, (*storedAttempt).fields, `SELECT `+attemptColumns+` FROM attempts a
			WHERE channel_key = $1 AND (attempted_at, id) < ($2, $3) ORDER BY attempted_at DESC, id DESC LIMIT $4`,
			key(projectID, channelID), from.at, from.id, page.size()+1)
		if err != nil {
			return err
		}
		stored, cursor = cut(stored, page, func(a storedAttempt) position { return position{a.attemptedAt, a.id} })
		serials := make([]int64, len(stored))
		for i, a := range stored {
			serials[i] = a.id / maxAttempts
		}
		slices.Sort(serials)
		stamps, err = loadStamps(t, slices.Compact(serials))
		return err
	})
	if err != nil {
		return nil, "", err
	}
	logs := make([]Attempt, 0, len(stored))
	for _, a := range stored {
		var message pb.Attempt
		if err := proto.Unmarshal(a.message, &message); err != nil {
			return nil, "", err
		}
		if message.GetProjectId() == validText(projectID) {
			rank, _ := slices.BinarySearchFunc(stamps[a.id/maxAttempts], a.stamp, stamp.compare)
			logs = append(logs, describeAttempt(&message, rank+1))
		}
	}
	return logs, cursor, nil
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
		URL:            a.GetUrl(),
		StatusCode:     int(a.GetStatusCode()),
		ResponseBody:   a.GetResponseBody(),
		Error:          a.GetError(),
		AttemptedAt:    instant(a.GetAttemptedAt()),
		Duration:       time.Duration(a.GetDuration()),
		IsSuccess:      a.GetIsSuccess(),
	}
}
