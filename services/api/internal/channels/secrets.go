package channels

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

func (a *API) secrets(_ context.Context, call *rest.Call, _ rest.None) (answer model.One[model.WebhookSecrets], err error) {
	channel, destination, err := a.open(call.ProjectID, call.Path("id"))
	if err != nil {
		return answer, err
	}
	return model.One[model.WebhookSecrets]{Item: showSecrets(channel, destination, call.Now)}, nil
}

func (a *API) rotate(ctx context.Context, call *rest.Call, _ rest.None) (model.RotatedSecret, error) {
	op := call.Operation
	channel, destination, err := a.update(ctx, call, func(_ *catalog.Channel, d *catalog.Destination) error {
		switch {
		case d.Secret.ID == op.ID:
			return catalog.ErrUnchanged
		case op.Resumed && d.Secret.CreatedAt.After(op.Time):
			return problem.Conflict("The secret has been rotated since this request was first made.")
		}
		d.Rotate(catalog.SigningSecret{ID: op.ID, Value: secret.NewWebhookSecret(), CreatedAt: call.Now})
		return nil
	})
	if err != nil {
		return model.RotatedSecret{}, err
	}
	return model.RotatedSecret{Item: showSecrets(channel, destination, call.Now), NewSecret: reveal(channel, destination)}, nil
}

func (a *API) dropPrevious(ctx context.Context, call *rest.Call, _ rest.None) (rest.None, error) {
	_, _, err := a.update(ctx, call, func(_ *catalog.Channel, d *catalog.Destination) error {
		if d.Previous == nil {
			return catalog.ErrUnchanged
		}
		d.Previous = nil
		return nil
	})
	return rest.None{}, err
}

func (a *API) createdIsCurrent(_ *rest.Call, answer model.CreatedChannel) (bool, error) {
	return a.signsWith(answer.Item.ID, answer.WebhookSecret)
}

func (a *API) rotatedIsCurrent(call *rest.Call, answer model.RotatedSecret) (bool, error) {
	return a.signsWith(call.Path("id"), answer.WebhookSecret)
}

func (a *API) signsWith(channelID, value string) (bool, error) {
	channel := a.Catalog.Channels.Get(channelID)
	if channel.Gone() {
		return false, nil
	}
	destination, err := channel.Open(a.Catalog.Box)
	return destination.Secret.Value == value, err
}

func reveal(c *catalog.Channel, d catalog.Destination) model.NewSecret {
	shown := model.NewSecret{WebhookSecret: d.Secret.Value}
	if slices.Contains(c.ExtraSignatures, catalog.SignatureStandard) {
		shown.StandardSecret = secret.StandardForm(d.Secret.Value)
	}
	return shown
}

func showSecrets(c *catalog.Channel, d catalog.Destination, now time.Time) model.WebhookSecrets {
	mask := func(s catalog.SigningSecret) model.CurrentSecret {
		return model.CurrentSecret{Mask: secret.MaskWebhookSecret(s.Value), CreatedAt: s.CreatedAt}
	}
	shown := model.WebhookSecrets{Current: mask(d.Secret)}
	previous := d.Overlapping(now)
	if previous != nil {
		shown.Previous = &model.PreviousSecret{CurrentSecret: mask(*previous), ExpiresAt: previous.ExpiresAt}
	}
	if slices.Contains(c.ExtraSignatures, catalog.SignatureEd25519) {
		shown.Ed25519PublicKey = hex.EncodeToString(ed25519.NewKeyFromSeed(d.Ed25519Seed).Public().(ed25519.PublicKey))
	}
	return shown
}
