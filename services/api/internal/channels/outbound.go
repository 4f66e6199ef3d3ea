package channels

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// putOutbound creates or else changes, each by compare-and-set: of concurrent PUTs of one URL, one makes the secret.
func (a *API) putOutbound(ctx context.Context, call *rest.Call, in model.OutboundInput) (model.Outbound, error) {
	id, _ := a.Catalog.Outbound(call.ProjectID)
	change := func(c *catalog.Channel, d *catalog.Destination) error { return a.configureOutbound(call, c, d, in) }

	endpoint, destination, err := a.updateByID(ctx, call, id, change)
	if errors.Is(err, catalog.ErrNotFound) {
		endpoint = &catalog.Channel{
			ID:          id,
			ProjectID:   call.ProjectID,
			Outbound:    true,
			MaxInFlight: catalog.DefaultMaxInFlight,
			CreatedAt:   call.Now,
			UpdatedAt:   call.Now,
		}
		err = change(endpoint, &destination)
		if err == nil {
			err = endpoint.Seal(a.Catalog.Box, destination)
		}
		if err == nil {
			err = a.Catalog.Channels.Create(ctx, endpoint)
		}
	}
	if errors.Is(err, catalog.ErrExists) {
		endpoint, destination, err = a.updateByID(ctx, call, id, change)
	}
	if err != nil {
		return model.Outbound{}, err
	}

	answer := showOutbound(endpoint, destination)
	if destination.Secret.ID == call.Operation.ID {
		answer.SigningSecret = &destination.Secret.Value
	}
	if answer.SubscribedEventTypes == nil {
		answer.SubscribedEventTypes = new(events.Names(a.Catalog.EventTypes))
	}
	return answer, nil
}

func (a *API) configureOutbound(call *rest.Call, c *catalog.Channel, d *catalog.Destination, in model.OutboundInput) error {
	var faults problem.Fields
	url, err := resolveURL(a.Guard.CheckURL, in.URL, d.URL)
	faults.Check("url", err)
	if url != d.URL {
		d.URL = url
		d.Secret = catalog.SigningSecret{ID: call.Operation.ID, Value: secret.NewOutboundSecret(), CreatedAt: call.Now}
		c.Epoch++
	}
	// Nil and empty differ: all types, and none.
	c.EventTypes = slices.Clone(in.SubscribedEventTypes)[:0]
	for i, name := range in.SubscribedEventTypes {
		if !slices.Contains(events.Names(a.Catalog.EventTypes), name) {
			faults.Add(fmt.Sprintf("subscribedEventTypes[%d]", i), "must be one of: %s", strings.Join(events.Names(a.Catalog.EventTypes), ", "))
		} else if !slices.Contains(c.EventTypes, name) {
			c.EventTypes = append(c.EventTypes, name)
		}
	}
	return faults.Err()
}

func (a *API) getOutbound(_ context.Context, call *rest.Call, _ rest.None) (model.Outbound, error) {
	_, endpoint := a.Catalog.Outbound(call.ProjectID)
	if endpoint == nil {
		return model.Outbound{}, nil
	}
	destination, err := endpoint.Open(a.Catalog.Box)
	return showOutbound(endpoint, destination), err
}

func (a *API) deleteOutbound(ctx context.Context, call *rest.Call, _ rest.None) (rest.None, error) {
	_, endpoint := a.Catalog.Outbound(call.ProjectID)
	if endpoint != nil {
		return rest.None{}, a.Catalog.DeleteOutbound(ctx, endpoint, call.Now)
	}
	return rest.None{}, nil
}

// FindOutbound returns a project's outbound endpoint, for something that needs one.
func FindOutbound(c *catalog.Catalog, projectID string) (*catalog.Channel, error) {
	_, endpoint := c.Outbound(projectID)
	if endpoint != nil {
		return endpoint, nil
	}
	return nil, problem.Conflict("The outbound endpoint isn't set up. PUT /v1/webhooks/outbound does that.")
}

func showOutbound(c *catalog.Channel, d catalog.Destination) model.Outbound {
	shown := model.Outbound{URL: new(egress.MaskURL(d.URL)), IsConfigured: true}
	if c.EventTypes != nil {
		shown.SubscribedEventTypes = &c.EventTypes
	}
	return shown
}

func (a *API) egressIPs(context.Context, *rest.Call, rest.None) (model.List[string], error) {
	return model.NewList(a.EgressIPs, ""), nil
}
