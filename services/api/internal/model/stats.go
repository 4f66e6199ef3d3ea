package model

import "time"

// StatsQuery selects the time that Stats cover.
type StatsQuery struct {
	Since time.Time `query:"since" doc:"The start, rounded down to a minute. By default, a day before until."`
	Until time.Time `query:"until" doc:"The end. By default, now."`
	Step  int       `query:"step" minimum:"60" maximum:"2678400" default:"3600" doc:"Seconds in a bucket, rounded up to minutes. At most 1,500 buckets are given."`
}

// Stats is a project's overview.
type Stats struct {
	Buckets  []StatsBucket    `json:"buckets" doc:"Attempts over time, oldest first, with empty buckets too."`
	Backlog  Backlog          `json:"backlog" doc:"The notifications that are not delivered."`
	Channels []ChannelBacklog `json:"channels" doc:"The same for each channel that has any, and the outbound endpoint."`
	Tips     []Tip            `json:"tips" doc:"Each chain that has a head."`
	Replays  []ReplayProgress `json:"replays,omitempty" doc:"The replays that are under way."`
}

// ReplayProgress is how far an endpoint's latest replay has come.
type ReplayProgress struct {
	ChannelID  string    `json:"channel_id" doc:"The channel."`
	IsOutbound bool      `json:"is_outbound" doc:"Whether it is the outbound endpoint."`
	StartedAt  time.Time `json:"started_at" doc:"When the replay was asked for."`
	Accepted   int       `json:"accepted" doc:"The notifications that it took."`
	Attempted  int       `json:"attempted" doc:"Attempts since then at notifications that had been tried before, scheduled retries included."`
}

// StatsBucket sums up the attempts of one step of time.
type StatsBucket struct {
	Start          time.Time `json:"start" doc:"When the step begins."`
	Succeeded      int       `json:"succeeded" doc:"Attempts that succeeded."`
	Failed         int       `json:"failed" doc:"Attempts that failed."`
	Delivered      int       `json:"delivered" doc:"Notifications that were first delivered in the step."`
	MeanLatencyMs  float64   `json:"mean_latency_ms" doc:"From creation to delivery, for those delivered in the step."`
	MeanDurationMs float64   `json:"mean_duration_ms" doc:"How long an attempt took."`
}

// Backlog counts notifications by status.
type Backlog struct {
	Pending   int `json:"pending" doc:"Waiting for a first attempt."`
	Failed    int `json:"failed" doc:"Waiting for a retry."`
	Held      int `json:"held" doc:"Waiting for their channel to be enabled."`
	Dead      int `json:"dead" doc:"Out of attempts."`
	DeadTests int `json:"dead_tests" doc:"The part of dead that is tests."`
}

// ChannelBacklog is one channel's part of a Backlog.
type ChannelBacklog struct {
	ChannelID  string `json:"channel_id" doc:"The channel."`
	IsOutbound bool   `json:"is_outbound" doc:"Whether it is the outbound endpoint."`
	Backlog
}
