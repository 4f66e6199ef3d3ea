package config

// Role is what a process runs. Its value is the command's name.
type Role string

// The roles.
const (
	Serve          Role = "serve"
	API            Role = "api"
	Producer       Role = "producer"
	Dispatcher     Role = "dispatcher"
	RetryScheduler Role = "retry-scheduler"
	Recorder       Role = "recorder"
)

// ServiceRoles are all but Serve.
var ServiceRoles = []Role{API, Producer, Dispatcher, RetryScheduler, Recorder}

// Runs reports whether a process of this role runs a service.
func (r Role) Runs(service Role) bool { return r == Serve || r == service }

// UsesHistory reports whether it opens the database.
func (r Role) UsesHistory() bool { return r.Runs(API) || r.Runs(Recorder) }
