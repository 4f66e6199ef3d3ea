// Package subscriptions manages which of a project's transactions go to which channel, and when.
package subscriptions

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"

	"github.com/chainbell/chainbell/services/api/internal/channels"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/payload"
)

type item = model.SubscriptionItem

// API serves the routes.
type API struct {
	Catalog *catalog.Catalog
	// MaxPerProject is how many subscriptions a project may have; 0 is catalog.DefaultMaxPerProject.
	MaxPerProject int
}

// Register adds the routes.
func (a *API) Register(router *rest.Router) {
	const read, write = "api:subscription:read", "api:subscription:write"
	g := router.Group("Subscriptions", "Which transactions on the project's addresses go to which channel, and when.")
	rest.Handle(g, rest.Route{
		Pattern: "POST /subscriptions", Permission: write, ID: "createSubscription", Status: http.StatusCreated,
		Doc: "Create a subscription. A trigger that the channel's payload version can't carry is 409.",
	}, a.create)
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /subscriptions", Permission: read, ID: "listSubscriptions", Doc: "List the subscriptions."},
		a.list,
	)
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /subscriptions/{id}", Permission: read, ID: "getSubscription", Doc: "Get a subscription."},
		a.get,
	)
	rest.HandlePatch(g, rest.Route{
		Pattern: "PATCH /subscriptions/{id}", Permission: write, ID: "updateSubscription",
		Doc: "Change a subscription. It never notifies again of a transaction that it has notified of.",
	}, a.patch)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /subscriptions/{id}", Permission: "api:subscription:delete", ID: "deleteSubscription",
		Doc: "Delete a subscription. Notifications that it has made are still sent.",
	}, a.delete)
}

func (a *API) create(ctx context.Context, call *rest.Call, in model.SubscriptionInput) (item, error) {
	op := call.Operation
	s := &catalog.Subscription{ID: op.ID, ProjectID: call.ProjectID, CreatedAt: op.Time, UpdatedAt: op.Time}
	if err := a.configure(s, in); err != nil {
		return item{}, err
	}
	limit := cmp.Or(a.MaxPerProject, catalog.DefaultMaxPerProject)
	if a.Catalog.Subscriptions.Count(call.ProjectID) >= limit && a.Catalog.Subscriptions.Get(s.ID) == nil {
		return item{}, problem.Conflict(
			"The project has reached its limit of %d subscriptions. Delete one, or ask the operator to raise --max-subscriptions.",
			limit,
		)
	}
	// If it exists, an earlier try of this operation made it from the same input.
	if err := a.Catalog.Subscriptions.Create(ctx, s); err != nil && !errors.Is(err, catalog.ErrExists) {
		return item{}, err
	}
	if a.Catalog.Channels.Get(s.ChannelID).Gone() {
		// The channel was deleted meanwhile, too early to take this subscription with it.
		return item{}, cmp.Or(a.Catalog.Subscriptions.Delete(ctx, s.ID), noChannel())
	}
	return a.answer(s), nil
}

func (a *API) list(_ context.Context, call *rest.Call, paging model.Paging) (model.List[model.Subscription], error) {
	place := func(s *catalog.Subscription) rest.Position { return rest.Position{CreatedAt: s.CreatedAt, ID: s.ID} }
	return rest.Page(a.Catalog.Subscriptions.Of(call.ProjectID), paging, place, rest.Sure(show))
}

func (a *API) get(_ context.Context, call *rest.Call, _ rest.None) (item, error) {
	s, err := a.find(call)
	if err != nil {
		return item{}, err
	}
	return a.answer(s), nil
}

func (a *API) patch(ctx context.Context, call *rest.Call, patch rest.Patch[model.SubscriptionInput]) (item, error) {
	s, err := a.find(call)
	if err != nil {
		return item{}, err
	}
	s, err = a.Catalog.Subscriptions.Update(ctx, s.ID, func(s *catalog.Subscription) error {
		before := show(s)
		in, err := patch.Apply(model.SubscriptionInput{
			Name: before.Name, ChannelID: before.ChannelID, Trigger: before.Trigger, Filter: before.Filter, Enabled: &before.Enabled,
		})
		if err != nil {
			return err
		}
		if in.Trigger.Kind != catalog.TriggerBlock && model.Or(in.Trigger.AfterBlocks, 0) == int(s.Trigger.AfterBlocks) {
			// The depth belonged to the trigger that is being replaced.
			in.Trigger.AfterBlocks = nil
		}
		s.UpdatedAt = call.Now
		return a.configure(s, in)
	})
	if err != nil {
		return item{}, err
	}
	return a.answer(s), nil
}

func (a *API) delete(ctx context.Context, call *rest.Call, _ rest.None) (rest.None, error) {
	s, err := a.find(call)
	if err != nil {
		return rest.None{}, err
	}
	return rest.None{}, a.Catalog.Subscriptions.Delete(ctx, s.ID)
}

func (a *API) find(call *rest.Call) (*catalog.Subscription, error) {
	s := a.Catalog.Subscriptions.Get(call.Path("id"))
	if s == nil || s.ProjectID != call.ProjectID {
		return nil, problem.NotFound("subscription")
	}
	return s, nil
}

func (a *API) configure(s *catalog.Subscription, in model.SubscriptionInput) error {
	s.Name = in.Name
	s.ChannelID = in.ChannelID
	s.Enabled = model.Or(in.Enabled, true)
	s.SetTrigger(catalog.Trigger{Kind: in.Trigger.Kind, AfterBlocks: uint64(model.Or(in.Trigger.AfterBlocks, 0))}, s.UpdatedAt)

	var faults problem.Fields
	if s.Trigger.Kind != catalog.TriggerBlock && s.Trigger.AfterBlocks > 0 {
		faults.Add("trigger.after_blocks", "is only for the block trigger")
	}
	// An earlier release may have stored a mistake, which must not keep the rest of the subscription from being changed.
	filter := catalog.Filter(in.Filter)
	if !reflect.DeepEqual(filter, s.Filter) {
		for i, given := range filter.Addresses {
			filter.Addresses[i] = address.Bare(given)
		}
		s.Filter = filter
		a.checkFilter(s, faults.Add)
	}
	checkTrigger(s, faults.Add)
	if err := faults.Err(); err != nil {
		return err
	}
	channel, err := channels.Find(a.Catalog, s.ProjectID, s.ChannelID)
	if err != nil {
		return noChannel()
	}
	if channel.PayloadVersion == payload.V1 && s.Trigger.V1Event() == "" {
		return problem.Conflict("The channel sends v1, which carries only the network trigger and the block trigger with after_blocks 0.")
	}
	return nil
}

func (a *API) answer(s *catalog.Subscription) item {
	var warnings problem.Warnings
	a.checkFilter(s, warnings.Add)
	a.doubtFilter(s, warnings.Add)
	return item{Item: show(s), Warnings: warnings.List()}
}

func noChannel() error {
	p := problem.NotFound("channel")
	p.Fields = []problem.Field{{Name: "channel_id", Reason: "is not one of this project's channels"}}
	return p
}

func show(s *catalog.Subscription) model.Subscription {
	trigger := model.Trigger{Kind: s.Trigger.Kind}
	if trigger.Kind == catalog.TriggerBlock {
		trigger.AfterBlocks = new(int(s.Trigger.AfterBlocks))
	}
	return model.Subscription{
		ID: s.ID, Name: s.Name, ChannelID: s.ChannelID, Trigger: trigger, Filter: model.Filter(s.Filter), Enabled: s.Enabled,
		CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt,
	}
}
