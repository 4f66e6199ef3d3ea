package channels

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/secret"
)

const defaultMaxAttempts = 10

type item = model.One[model.Channel]

// Find returns one of a project's channels. The outbound endpoint is not one of them.
func Find(c *catalog.Catalog, projectID, id string) (*catalog.Channel, error) {
	channel := c.Channels.Get(id)
	if channel.Gone() || channel.Outbound || channel.ProjectID != projectID {
		return nil, problem.NotFound("channel")
	}
	return channel, nil
}

func (a *API) create(ctx context.Context, call *rest.Call, in model.ChannelInput) (answer model.CreatedChannel, err error) {
	op := call.Operation
	channel := &catalog.Channel{ID: op.ID, ProjectID: call.ProjectID, CreatedAt: op.Time, UpdatedAt: op.Time}
	channel.Kind = cmp.Or(in.Config.Kind, catalog.KindWebhook)
	destination := catalog.Destination{
		Secret:      catalog.SigningSecret{ID: op.ID, Value: cmp.Or(in.WebhookSecret, secret.NewWebhookSecret()), CreatedAt: op.Time},
		Ed25519Seed: make([]byte, ed25519.SeedSize),
	}
	rand.Read(destination.Ed25519Seed)
	if err := a.configure(channel, &destination, in); err != nil {
		return answer, err
	}
	if err := cmp.Or(a.checkRoom(channel), channel.Seal(a.Catalog.Box, destination)); err != nil {
		return answer, err
	}
	err = a.Catalog.Channels.Create(ctx, channel)
	if errors.Is(err, catalog.ErrExists) {
		// An earlier try of this operation made it, and nobody has seen the secret.
		channel, destination, err = a.open(call.ProjectID, op.ID)
		if channel == nil || err == nil && destination.Secret.ID != op.ID {
			err = problem.Conflict("This request made channel %s, which has since been deleted or given another secret.", op.ID)
		}
	}
	if err != nil {
		return answer, err
	}
	return model.CreatedChannel{Item: show(channel, destination), NewSecret: reveal(channel, destination)}, nil
}

func (a *API) checkRoom(channel *catalog.Channel) error {
	limit := cmp.Or(a.MaxPerProject, catalog.DefaultMaxPerProject)
	if a.Catalog.Channels.Count(channel.ProjectID) < limit || len(a.existing(channel.ProjectID)) < limit ||
		a.Catalog.Channels.Get(channel.ID) != nil {
		return nil
	}
	return problem.Conflict(
		"The project has reached its limit of %d channels. Delete one, or ask the operator to raise --max-channels.",
		limit,
	)
}

func (a *API) existing(projectID string) []*catalog.Channel {
	return slices.DeleteFunc(a.Catalog.Channels.Of(projectID), func(c *catalog.Channel) bool { return c.Deleted || c.Outbound })
}

func (a *API) list(_ context.Context, call *rest.Call, paging model.Paging) (model.List[model.Channel], error) {
	place := func(c *catalog.Channel) rest.Position { return rest.Position{CreatedAt: c.CreatedAt, ID: c.ID} }
	return rest.Page(a.existing(call.ProjectID), paging, place, func(c *catalog.Channel) (model.Channel, error) {
		destination, err := c.Open(a.Catalog.Box)
		return show(c, destination), err
	})
}

func (a *API) get(_ context.Context, call *rest.Call, _ rest.None) (item, error) {
	return answerWith(a.open(call.ProjectID, call.Path("id")))
}

func (a *API) patch(ctx context.Context, call *rest.Call, patch rest.Patch[model.ChannelInput]) (item, error) {
	return answerWith(a.update(ctx, call, func(c *catalog.Channel, d *catalog.Destination) error {
		in, err := patch.Apply(model.ChannelInput{Name: c.Name, Config: model.ChannelConfigInput(show(c, *d).Config)})
		if err != nil {
			return err
		}
		if in.WebhookSecret != "" {
			return problem.Invalid("webhook_secret", "can be given only at creation; rotate the secret to change it")
		}
		if cmp.Or(in.Config.Kind, catalog.KindWebhook) != c.KindOrWebhook() {
			return problem.Invalid("config.kind", "can't be changed; create another channel, and move the subscriptions to it")
		}
		before, version := *d, c.PayloadVersion
		if err := a.configure(c, d, in); err != nil {
			return err
		}
		if d.URL != before.URL || d.BotToken != before.BotToken || d.Describe(c.Kind) != before.Describe(c.Kind) {
			c.Epoch++
		}
		if c.PayloadVersion == payload.V1 && version != payload.V1 {
			return a.checkV1Carries(c)
		}
		return nil
	}))
}

func (a *API) checkV1Carries(c *catalog.Channel) error {
	for _, s := range a.Catalog.Subscriptions.Of(c.ProjectID) {
		if s.ChannelID == c.ID && s.Trigger.V1Event() == "" {
			return problem.Conflict("Subscription %s has a trigger that v1 can't carry. Change or delete it first.", s.ID)
		}
	}
	return nil
}

func (a *API) delete(ctx context.Context, call *rest.Call, _ rest.None) (rest.None, error) {
	channel, err := Find(a.Catalog, call.ProjectID, call.Path("id"))
	if err != nil {
		return rest.None{}, err
	}
	return rest.None{}, a.Catalog.DeleteChannel(ctx, channel, call.Now)
}

func (a *API) enable(ctx context.Context, call *rest.Call, _ rest.None) (item, error) {
	return answerWith(a.update(ctx, call, func(c *catalog.Channel, _ *catalog.Destination) error {
		c.Enable(call.Now)
		return nil
	}))
}

func (a *API) disable(ctx context.Context, call *rest.Call, _ rest.None) (item, error) {
	return answerWith(a.update(ctx, call, func(c *catalog.Channel, _ *catalog.Destination) error {
		if !c.Active() {
			// The first reason is the one worth keeping.
			return catalog.ErrUnchanged
		}
		c.Disable(catalog.DisabledByTenant, call.Now)
		return nil
	}))
}

func (a *API) open(projectID, id string) (*catalog.Channel, catalog.Destination, error) {
	channel, err := Find(a.Catalog, projectID, id)
	if err != nil {
		return nil, catalog.Destination{}, err
	}
	destination, err := channel.Open(a.Catalog.Box)
	return channel, destination, err
}

// update changes the channel that the path names, by compare-and-set.
func (a *API) update(
	ctx context.Context,
	call *rest.Call,
	change func(*catalog.Channel, *catalog.Destination) error,
) (*catalog.Channel, catalog.Destination, error) {
	if _, err := Find(a.Catalog, call.ProjectID, call.Path("id")); err != nil {
		return nil, catalog.Destination{}, err
	}
	return a.updateByID(ctx, call, call.Path("id"), change)
}

func (a *API) updateByID(
	ctx context.Context,
	call *rest.Call,
	id string,
	change func(*catalog.Channel, *catalog.Destination) error,
) (*catalog.Channel, catalog.Destination, error) {
	var destination catalog.Destination
	channel, err := a.Catalog.Channels.Update(ctx, id, func(c *catalog.Channel) (err error) {
		if c.Deleted {
			return problem.NotFound("channel")
		}
		if err := call.CheckMatch(); err != nil {
			return err
		}
		destination, err = c.Open(a.Catalog.Box)
		if err != nil {
			return err
		}
		if err := change(c, &destination); err != nil {
			return err
		}
		c.UpdatedAt = call.Now
		return c.Seal(a.Catalog.Box, destination)
	})
	return channel, destination, err
}

// configure applies a tenant's settings over what is stored.
func (a *API) configure(c *catalog.Channel, d *catalog.Destination, in model.ChannelInput) error {
	var faults problem.Fields
	a.configureKind(c.KindOrWebhook(), d, in.Config, &faults)
	d.TLS = resolveTLS(in.Config.TLS, d.TLS, &faults)

	c.Name = in.Name
	c.PayloadVersion = cmp.Or(in.Config.PayloadVersion, payload.V2)
	c.MaxAttempts = cmp.Or(in.Config.MaxAttempts, defaultMaxAttempts)
	c.MaxInFlight = cmp.Or(in.Config.MaxInFlight, catalog.DefaultMaxInFlight)
	c.RateLimit = model.Or(in.Config.RateLimit, 0)
	c.ServiceGapSeconds = d.ServiceGapSeconds(c.Kind)
	c.ExtraSignatures = slices.Compact(slices.Sorted(slices.Values(in.Config.ExtraSignatures)))
	return faults.Err()
}

func answerWith(c *catalog.Channel, d catalog.Destination, err error) (item, error) {
	if err != nil {
		return item{}, err
	}
	return item{Item: show(c, d)}, nil
}

func show(c *catalog.Channel, d catalog.Destination) model.Channel {
	headers := make(map[string]string, len(d.Headers))
	for name := range d.Headers {
		headers[name] = egress.Mask
	}
	status := "active"
	if !c.Active() {
		status = "disabled"
	}
	shown := model.Channel{
		ID: c.ID, Name: c.Name, Status: status, DisabledReason: model.OrNull(c.DisabledReason), DisabledAt: model.TimeOrNull(c.DisabledAt),
		Destination: d.Describe(c.Kind), CreatedAt: c.CreatedAt, UpdatedAt: c.UpdatedAt,
		Config: model.ChannelConfig{
			Kind: c.KindOrWebhook(), URL: d.MaskedURL(c.Kind), PayloadVersion: c.PayloadVersion, MaxAttempts: c.MaxAttempts,
			Headers: headers, MaxInFlight: c.MaxInFlight, RateLimit: model.OrNull(c.RateLimit), ExtraSignatures: c.ExtraSignatures,
			TLS: showTLS(d.TLS), OAuth2: showOAuth2(d.OAuth2),
		},
	}
	showKind(&shown.Config, d)
	return shown
}
