package events

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/record"
)

// Event is a record of POST /ingest/events.
type Event struct {
	ProjectID string
	// EventID is the publisher's own, or empty.
	EventID                    string
	Type, EntityType, EntityID string
	Timestamp                  time.Time
	// Data is the JSON, as published.
	Data []byte
}

var eventFields = []string{"projectId", "eventType", "entityType", "entityId", "timestamp", "data"}

// Parse checks a record against the catalog. Its errors are *record.Error. Whether the project exists is the caller's
// to check.
func Parse(custom CustomTypes, raw []byte) (*Event, error) {
	e, err := read(raw)
	if err != nil {
		return nil, err
	}
	t := Find(e.Type)
	if t != nil {
		return e, t.check(e)
	}
	added := custom.Get(e.Type)
	if added != nil {
		return e, checkCustom(added, e)
	}
	return nil, record.Invalid("eventType", "must be one of: %.2000s", strings.Join(Names(custom), ", "))
}

// ParseQueued is Parse for a record from the broker, which may also be Chainbell's own.
func ParseQueued(custom CustomTypes, raw []byte) (*Event, error) {
	// A platform may have registered a type before Chainbell took its name.
	e, err := read(raw)
	if err == nil && IsOwn(e.Type) && findOwn(e.Type).check(e) == nil {
		return e, nil
	}
	return Parse(custom, raw)
}

func read(raw []byte) (*Event, error) {
	e := &Event{}
	err := record.Read(raw, func(r *record.Reader) error {
		return r.Object(eventFields, func(name []byte) (err error) {
			switch string(name) {
			case "projectId":
				e.ProjectID, err = r.ID()
				e.ProjectID = strings.ToLower(e.ProjectID)
			case "eventId":
				if !r.Null() {
					e.EventID, err = readName(r)
				}
			case "eventType":
				e.Type, err = r.ID()
			case "entityType":
				e.EntityType, err = r.ID()
			case "entityId":
				e.EntityID, err = readName(r)
			case "timestamp":
				e.Timestamp, err = r.Time()
				if err == nil && (e.Timestamp.UTC().Year() < 0 || e.Timestamp.UTC().Year() > 9999) {
					err = record.Invalid("", "must be in the years 0 to 9999 in UTC")
				}
			case "data":
				var span record.Span
				span, err = r.Span(func() error { return r.Kind('{', "must be an object") })
				e.Data = raw[span.Start:span.End]
			default:
				err = r.Skip()
			}
			return err
		})
	})
	return e, err
}

func readName(r *record.Reader) (string, error) {
	text, err := r.Text()
	if err == nil && (len(text) == 0 || len(text) > 2*record.MaxIDBytes) {
		err = record.Invalid("", "must be 1 to %d bytes long", 2*record.MaxIDBytes)
	}
	return string(text), err
}

// check lets fields that the catalog doesn't list pass, so that a platform can add one before Chainbell knows of it.
func (t *Type) check(e *Event) error {
	entity := make([]string, len(t.EntityFields))
	err := record.Read(e.Data, func(r *record.Reader) error {
		return r.Object(t.Required(), func(name []byte) error {
			i := slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == string(name) })
			if i < 0 {
				return r.Skip()
			}
			at := slices.Index(t.EntityFields, t.Fields[i].Name)
			if at >= 0 {
				var err error
				entity[at], err = readName(r)
				return err
			}
			return t.Fields[i].read(r)
		})
	})
	switch {
	case err != nil:
		return record.Within("data", err)
	case e.EntityType != t.EntityType:
		return record.Invalid("entityType", "must be %q for %s", t.EntityType, t.Name)
	case e.EntityID != strings.Join(entity, ":"):
		return record.Invalid("entityId", "must equal data.%s", strings.Join(t.EntityFields, `, ":" and data.`))
	}
	return nil
}

func (f Field) read(r *record.Reader) (err error) {
	switch {
	case f.Optional && r.Null():
	case f.Values != nil:
		_, err = r.OneOf(f.Values...)
	case f.Kind == Decimal:
		_, err = r.Decimal(true)
	case f.Kind == Time:
		_, err = r.Time()
	default:
		_, err = r.Text()
	}
	return err
}

// Test is the event that a test of a project's endpoint sends.
func Test(projectID string, now time.Time) *Event {
	return &Event{ProjectID: projectID, Type: TestType, EntityType: "webhook", EntityID: projectID, Timestamp: now, Data: []byte("{}")}
}

// Identity is equal for two records of one project that are one delivery.
func (e *Event) Identity() (string, error) {
	if e.EventID != "" {
		return "id\n" + e.EventID, nil
	}
	// The order of members and the white space don't make data different. Numbers keep their spelling.
	data := jsontext.Value(slices.Clone(e.Data))
	err := data.Format(jsontext.ReorderRawObjects(true))
	return strings.Join([]string{"content", e.Type, e.EntityID, e.Timestamp.UTC().Format(time.RFC3339Nano), string(data)}, "\n"), err
}

// Content renders the event, once: every attempt sends these bytes.
func (e *Event) Content() (_ *pb.EventContent, body []byte, err error) {
	envelope, err := json.Marshal(struct {
		EventType  string `json:"eventType"`
		EntityType string `json:"entityType"`
		EntityID   string `json:"entityId"`
		Timestamp  string `json:"timestamp"`
	}{e.Type, e.EntityType, e.EntityID, e.Timestamp.UTC().Format("2006-01-02T15:04:05.000Z")})
	if err != nil {
		return nil, nil, err
	}
	// An encoder would respell the strings in data.
	body = slices.Concat(envelope[:len(envelope)-1], []byte(`,"data":`), e.Data, []byte("}"))
	return &pb.EventContent{EventId: e.EventID, EventType: e.Type, EntityType: e.EntityType, EntityId: e.EntityID}, body, nil
}
