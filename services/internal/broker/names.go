// Package broker is Chainbell's use of NATS JetStream: the streams and their names, the embedded server, and
// publishing and consuming in batches.
package broker

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// The streams. Their names and subjects are part of the stored format.
const (
	StreamIngest        = "CHAINBELL_INGEST"
	StreamChains        = "CHAINBELL_CHAINS"
	StreamChecks        = "CHAINBELL_CHECKS"
	StreamNotifications = "CHAINBELL_NOTIFICATIONS"
	StreamLanes         = "CHAINBELL_LANES"
	StreamOutcomes      = "CHAINBELL_OUTCOMES"
	StreamRetries       = "CHAINBELL_RETRIES"
	StreamAside         = "CHAINBELL_ASIDE"
	StreamOps           = "CHAINBELL_OPS"
)

// The key-value buckets.
const (
	BucketCatalog     = "CHAINBELL_CATALOG"
	BucketIdempotency = "CHAINBELL_IDEMPOTENCY"
	BucketLeases      = "CHAINBELL_LEASES"
	BucketRates       = "CHAINBELL_RATES"
	BucketResent      = "CHAINBELL_RESENT"
	BucketSessions    = "CHAINBELL_SESSIONS"
)

// Subjects, and prefixes that take an id.
const (
	PrefixIngest       = "chainbell.v1.ingest."
	PrefixIngestChain  = PrefixIngest + "chain."
	SubjectEvents      = PrefixIngest + "events"
	PrefixChain        = "chainbell.v1.chain."
	SubjectCheck       = "chainbell.v1.check"
	PrefixNotification = "chainbell.v1.notification."
	PrefixLane         = "chainbell.v1.lane."
	SubjectOverflow    = PrefixLane + "overflow"
	SubjectAttempts    = "chainbell.v1.outcome.attempts"
	SubjectFailure     = "chainbell.v1.outcome.failure"
	PrefixRetryWait    = "chainbell.v1.retry.wait."
	SubjectDue         = "chainbell.v1.retry.due"
	SubjectAside       = "chainbell.v1.aside"
	PrefixOps          = "chainbell.v1.ops."

	// These two are plain NATS: a signal that a lane has been refilled, and a request for a part of a body.
	SubjectRefilled    = "chainbell.v1.signal.refilled"
	SubjectBodyRequest = "chainbell.v1.request.body"

	// prefixBody is among the notifications, so that a body is recorded and trimmed as they are.
	prefixBody = PrefixNotification + "body-"

	// subjectFull is a plain NATS signal, since a full broker can store nothing.
	subjectFull = "chainbell.v1.signal.full"
)

// Queue is a durable consumer that the replicas of one service share.
type Queue struct {
	Stream, Name, Filter string
}

// The shared queues. They are made with the streams, so work waits for a service that has never run.
var (
	QueueFirstAttempts       = Queue{StreamNotifications, "dispatcher", ""}
	QueueDue                 = Queue{StreamRetries, "dispatcher", SubjectDue}
	QueueFailures            = Queue{StreamOutcomes, "retry-scheduler", SubjectFailure}
	QueueRecordNotifications = Queue{StreamNotifications, "recorder", ""}
	QueueRecordAttempts      = Queue{StreamOutcomes, "recorder", SubjectAttempts}
	QueueRecordChains        = Queue{StreamChains, "recorder", ""}
	QueueOverflow            = Queue{StreamLanes, "recorder", SubjectOverflow}
	QueueChecks              = Queue{StreamChecks, "recorder", ""}
)

// SubjectJournal holds a chain's updates. A CAIP-2 id is always a valid subject token.
func SubjectJournal(chainGID string) string { return PrefixChain + chainGID + ".journal" }

// SubjectSightings holds a chain's mempool sightings.
func SubjectSightings(chainGID string) string { return PrefixChain + chainGID + ".sightings" }

// PrefixReports starts the subjects that hold a chain's tracked transactions.
func PrefixReports(chainGID string) string { return PrefixChain + chainGID + ".reports." }

// SubjectReports holds the tracked transactions of one block, or of the mempool when the hash is empty.
func SubjectReports(chainGID, blockHash string) string {
	return PrefixReports(chainGID) + Token(blockHash)
}

// SubjectBody holds one part of a body that is stored apart from its notifications.
func SubjectBody(key string, index uint32) string {
	return prefixBody + key + "-" + strconv.FormatUint(uint64(index), 10)
}

// IsBodySubject tells a part of a body from the notifications in its stream.
func IsBodySubject(subject string) bool { return strings.HasPrefix(subject, prefixBody) }

// Token turns any text into something safe in a subject, key or consumer name.
func Token(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
