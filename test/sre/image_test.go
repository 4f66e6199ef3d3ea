package sre_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func TestTheImageIsGivenEveryPackageOfTheBinary(t *testing.T) {
	t.Parallel()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", "./services/chainbell")
	list.Dir = harness.Root()
	dirs, err := list.Output()
	check(t, err)
	needed := map[string]bool{}
	for dir := range strings.Lines(string(dirs)) {
		relative, err := filepath.Rel(harness.Root(), strings.TrimSpace(dir))
		check(t, err)
		top, _, _ := strings.Cut(filepath.ToSlash(relative), "/")
		needed[top] = true
	}
	equal(t, "services is needed", needed["services"], true)
	dockerfile, ignored := read(t, "deploy/Dockerfile"), read(t, ".dockerignore")
	for top := range needed {
		equal(t, "the Dockerfile copies "+top, strings.Contains(dockerfile, "\nCOPY "+top+" "+top+"\n"), true)
		equal(t, ".dockerignore admits "+top, strings.Contains(ignored, "\n!"+top+"\n"), true)
	}
}
