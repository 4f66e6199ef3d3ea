package sre_test

import (
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// manifest is a Kubernetes object, with the fields that the tests read.
type manifest struct {
	text       string
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Name string }
	Data       map[string]string
	Spec       struct {
		Replicas int
		Template struct{ Spec podSpec }
		Triggers []struct {
			Metadata struct{ Account, Stream, Consumer string }
		}
	}
}

type podSpec struct {
	Grace      int `yaml:"terminationGracePeriodSeconds"`
	Containers []struct {
		Args []string
		Env  []struct {
			Name, Value string
			From        struct {
				Secret struct{ Name, Key string } `yaml:"secretKeyRef"`
				Field  struct {
					Path string `yaml:"fieldPath"`
				} `yaml:"fieldRef"`
			} `yaml:"valueFrom"`
		}
	}
}

// container resolves a pod's variables as a kubelet would. References are by "secret/key", or by a field's path.
func (m manifest) container(t *testing.T, references map[string]string) container {
	t.Helper()
	spec := m.Spec.Template.Spec.Containers[0]
	c := container{args: spec.Args}
	var earlier []string
	for _, variable := range spec.Env {
		value := strings.NewReplacer(earlier...).Replace(variable.Value)
		if from := variable.From; from.Secret.Name != "" || from.Field.Path != "" {
			reference := strings.Trim(from.Secret.Name+"/"+from.Secret.Key, "/") + from.Field.Path
			value = references[reference]
			if value == "" {
				t.Fatalf("%s refers to %s, which the docs don't have the user make", m.Metadata.Name, reference)
			}
		}
		c.env, earlier = append(c.env, variable.Name+"="+value), append(earlier, "$("+variable.Name+")", value)
	}
	return c
}

func parseManifests(t *testing.T, stream string) (all []manifest) {
	t.Helper()
	for _, text := range regexp.MustCompile(`(?m)^---\n`).Split(stream, -1) {
		m := manifest{text: text}
		check(t, yaml.Unmarshal([]byte(text), &m))
		if m.Kind != "" {
			all = append(all, m)
		}
	}
	return all
}

func ofKind(all []manifest, kind string) (found []manifest) {
	for _, m := range all {
		if m.Kind == kind {
			found = append(found, m)
		}
	}
	return found
}
