// Package broker connects to NATS JetStream, and publishes and consumes in batches. Package layout sets its streams up.
package broker

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
)

// The streams. Their names and subjects are part of the stored format.
const (
	StreamIngest        = "CHAINBELL_INGEST"
	StreamChains        = "CHAINBELL_CHAINS"
	StreamNotifications = "CHAINBELL_NOTIFICATIONS"
	StreamOutcomes      = "CHAINBELL_OUTCOMES"
	StreamRetries       = "CHAINBELL_RETRIES"
	StreamAside         = "CHAINBELL_ASIDE"
	StreamAudit         = "CHAINBELL_AUDIT"
	StreamOps           = "CHAINBELL_OPS"
)

// The key-value buckets.
const (
	BucketCatalog     = "CHAINBELL_CATALOG"
	BucketIdempotency = "CHAINBELL_IDEMPOTENCY"
	BucketLeases      = "CHAINBELL_LEASES"
	BucketRates       = "CHAINBELL_RATES"
	BucketSessions    = "CHAINBELL_SESSIONS"
	// BucketWitness holds notes of what the other stores should hold, since a store can't tell what it has lost.
	BucketWitness = "CHAINBELL_WITNESS"
)

// Subjects, and prefixes that take an id.
const (
	// PrefixAll starts every subject of Chainbell's.
	PrefixAll = "chainbell.v1."

	PrefixIngest       = "chainbell.v1.ingest."
	PrefixIngestChain  = PrefixIngest + "chain."
	SubjectEvents      = PrefixIngest + "events"
	PrefixChain        = "chainbell.v1.chain."
	PrefixNotification = "chainbell.v1.notification."
	SubjectAttempts    = "chainbell.v1.outcome.attempts"
	SubjectFailure     = "chainbell.v1.outcome.failure"
	PrefixRetryWait    = "chainbell.v1.retry.wait."
	SubjectDue         = "chainbell.v1.retry.due"
	SubjectAside       = "chainbell.v1.aside"
	PrefixAudit        = "chainbell.v1.audit."
	PrefixOps          = "chainbell.v1.ops."
)

// The kinds of message among the notifications. All but a part are batches, and the prefix takes their partition.
const (
	// PrefixFirst has first attempts for any dispatcher.
	PrefixFirst = PrefixNotification + "first."
	// PrefixOrdered has outbound endpoints' first attempts, which one dispatcher at a time takes, to keep their order.
	PrefixOrdered = PrefixNotification + "ordered."
	// PrefixFacts has no deliveries, so no dispatcher reads it.
	PrefixFacts = PrefixNotification + "facts."
	// PrefixDeferred has a fan-out past its project's share. The recorder parks it, and dispatchers claim it from there.
	PrefixDeferred = PrefixNotification + "deferred."
	// PrefixPart has the parts of large records, which are thus recorded and trimmed as batches are.
	PrefixPart = PrefixNotification + "part."
)

// The partitions that are not a chain.
const (
	PartitionEvents = "events"
	PartitionTests  = "tests"
)

// Plain NATS subjects, on which nothing is stored.
const (
	// A recorder answers these three from the history.
	SubjectClaim     = "chainbell.v1.request.claim"
	SubjectPart      = "chainbell.v1.request.part"
	SubjectDelivered = "chainbell.v1.request.delivered"

	SubjectParked = "chainbell.v1.signal.parked"
	// SubjectFull can't be stored, since a full broker can store nothing.
	SubjectFull = "chainbell.v1.signal.full"
)

// Queue is a durable consumer that the replicas of one service share.
type Queue struct {
	Stream, Name, Filter string
}

// The shared queues. They are made with the streams, so work waits for a service that has never run.
var (
	QueueFirstAttempts  = Queue{StreamNotifications, "dispatcher-first", PrefixFirst + "*"}
	QueueOrdered        = Queue{StreamNotifications, "dispatcher-ordered", PrefixOrdered + "*"}
	QueueDue            = Queue{StreamRetries, "dispatcher", SubjectDue}
	QueueFailures       = Queue{StreamOutcomes, "retry-scheduler", SubjectFailure}
	QueueRecordBatches  = Queue{StreamNotifications, "recorder-batches", ""}
	QueueRecordDeferred = Queue{StreamNotifications, "recorder-deferred", PrefixDeferred + "*"}
	QueueRecordAudit    = Queue{StreamAudit, "recorder", PrefixAudit + ">"}
	QueueRecordOutcomes = Queue{StreamOutcomes, "recorder", SubjectAttempts}
)

// SubjectsOfPartition matches a partition's batches of every kind.
func SubjectsOfPartition(partition string) string { return PrefixNotification + "*." + partition }

// SubjectJournal holds a chain's updates. A CAIP-2 id is always a valid subject token.
func SubjectJournal(chainGID string) string { return PrefixChain + chainGID + ".journal" }

// SubjectBlocks is a plain subject, on which a chain's producer says where blocks stand.
func SubjectBlocks(chainGID string) string { return "chainbell.v1.request.blocks." + chainGID }

// SubjectSightings holds a chain's mempool sightings.
func SubjectSightings(chainGID string) string { return PrefixChain + chainGID + ".sightings" }

// PrefixReports starts the subjects that hold a chain's tracked transactions.
func PrefixReports(chainGID string) string { return PrefixChain + chainGID + ".reports." }

// SubjectReports holds the tracked transactions of one block.
func SubjectReports(chainGID, blockHash string) string {
	return PrefixReports(chainGID) + Token(blockHash)
}

// SubjectRecordPart holds one part of a record that is stored apart from its batches.
func SubjectRecordPart(key string, index uint32) string {
	return PrefixPart + key + "-" + strconv.FormatUint(uint64(index), 10)
}

// Token turns any text into something safe in a subject, key or consumer name.
func Token(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// StreamCatalog is behind the catalog's bucket.
const StreamCatalog = "KV_" + BucketCatalog

// BucketStream names the stream behind a bucket.
func BucketStream(bucket string) string { return "KV_" + bucket }

// BucketPrefix starts the subjects of a bucket's keys.
func BucketPrefix(bucket string) string { return "$KV." + bucket + "." }

// Queues lists the shared queues.
func Queues() []Queue {
	return []Queue{
		QueueFirstAttempts, QueueOrdered, QueueDue, QueueFailures, QueueRecordBatches, QueueRecordDeferred, QueueRecordOutcomes,
		QueueRecordAudit,
	}
}
