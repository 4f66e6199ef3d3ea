package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// named is a kind of object that people may give by its name or its id.
type named[T any] struct {
	noun     string
	pages    func(context.Context, *call) (pager[T], error)
	identify func(T) (id, name string)
}

var (
	channels      = named[client.Channel]{"channel", channelPages, func(c client.Channel) (string, string) { return c.ID, c.Name }}
	subscriptions = named[client.Subscription]{
		"subscription",
		subscriptionPages,
		func(s client.Subscription) (string, string) { return s.ID, s.Name },
	}
)

func (n named[T]) all(ctx context.Context, c *call) ([]T, error) {
	read, err := n.pages(ctx, c)
	if err != nil {
		return nil, err
	}
	return read.all()
}

func (n named[T]) find(ctx context.Context, c *call, nameOrID string) (string, error) {
	// A script's unset variable must not pick the object that has no name.
	if nameOrID == "" {
		return "", fmt.Errorf("give the %s's name or id; see `chainbell %[1]ss list`", n.noun)
	}
	id, err := uuid.Parse(nameOrID)
	if err == nil {
		return id.String(), nil
	}
	items, err := n.all(ctx, c)
	if err != nil {
		return "", err
	}
	var ids []string
	for _, item := range items {
		id, name := n.identify(item)
		if name == nameOrID {
			ids = append(ids, id)
		}
	}
	switch len(ids) {
	case 0:
		return "", fmt.Errorf("no %s has that name or id; see `chainbell %[1]ss list`", n.noun)
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("%d %ss have that name; give one of their ids: %s", len(ids), n.noun, strings.Join(ids, ", "))
}

// findIfGiven is find for a flag that may be left out.
func (n named[T]) findIfGiven(ctx context.Context, c *call, nameOrID string) (string, error) {
	if !c.given(n.noun) {
		return "", nil
	}
	return n.find(ctx, c, nameOrID)
}

// command acts on the one object that its argument names.
func (n named[T]) command(verb, short string, run func(ctx context.Context, c *call, id string) error) *cobra.Command {
	cmd := apiCommand(verb+" "+strings.ToUpper(n.noun), short, cobra.ExactArgs(1), func(ctx context.Context, c *call) error {
		id, err := n.find(ctx, c, c.args[0])
		if err != nil {
			return err
		}
		return run(ctx, c, id)
	})
	cmd.ValidArgsFunction = n.complete
	return cmd
}

// flag declares --channel or --subscription.
func (n named[T]) flag(cmd *cobra.Command, into *string, usage string) {
	cmd.Flags().StringVar(into, n.noun, "", usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(n.noun, n.complete))
}

// complete offers ids to the shell, with their names. A fault offers nothing.
func (n named[T]) complete(cmd *cobra.Command, _ []string, _ string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
	// Completion skips the hook that reads the variables.
	hookErr := cmd.Root().PersistentPreRunE(cmd, nil)
	value := func(flag string) string { return cmd.Flag(flag).Value.String() }
	conn := &connection{apiURL: value("api-url"), dataDir: value("data-dir"), keys: catalog.Credentials{APIKey: value("api-key")}}
	api, err := conn.client(catalog.KeyAPI)
	if errors.Join(hookErr, err) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	items, _ := n.all(ctx, &call{api: api})
	for _, item := range items {
		id, name := n.identify(item)
		offers = append(offers, cobra.CompletionWithDesc(id, printable(name)))
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
