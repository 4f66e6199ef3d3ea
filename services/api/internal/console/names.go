package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
)

// names gives what people call each id.
type names map[string]string

// Of falls back on the id, for something that is deleted or that the principal may not list.
func (n names) Of(id string) string { return cmp.Or(n[id], format.Short(id)) }

// Options lists them for a form, in the order of their names.
func (n names) Options() (options []form.Option) {
	for id := range n {
		options = append(options, form.Option{Value: id, Label: n.Of(id)})
	}
	slices.SortFunc(options, func(a, b form.Option) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.Label), strings.ToLower(b.Label)), cmp.Compare(a.Value, b.Value))
	})
	return options
}

func channelName(c model.Channel) string { return cmp.Or(c.Name, c.Destination) }

// distinct adds the start of its id to each name that is not the only one of its spelling.
func (n names) distinct() names {
	fold := func(name string) string { return strings.ToLower(strings.Join(strings.Fields(name), " ")) }
	uses := map[string]int{}
	for _, name := range n {
		uses[fold(name)]++
	}
	for id, name := range n {
		if uses[fold(name)] > 1 {
			n[id] = fmt.Sprintf("%s (%.8s)", name, id)
		}
	}
	return n
}

func namesOf(channels []model.Channel) names {
	found := names{}
	for _, c := range channels {
		found[c.ID] = channelName(c)
	}
	return found.distinct()
}

// distinguishProjects renames, for display, the projects that share a name.
func distinguishProjects(projects []model.Project) {
	found := names{}
	for _, p := range projects {
		found[p.ID] = p.Name
	}
	found.distinct()
	for i := range projects {
		projects[i].Name = found[projects[i].ID]
	}
}

func channelNames(v *visit) (names, error) {
	channels, err := all[model.Channel](v, "listChannels")
	return namesOf(channels), err
}

func chainNames(v *visit) (names, error) {
	chains, err := all[model.Blockchain](v, "listBlockchains")
	found := names{}
	for _, chain := range chains {
		found[chain.GID] = format.Capital(chain.Name)
	}
	return found, err
}
