package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("../..")

	fencedCode  = regexp.MustCompile("(?ms)^```.*?^```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	htmlAnchor  = regexp.MustCompile(`<a id="([^"]+)">`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	pageName    = regexp.MustCompile(`\bdocs/[\w/-]+\.md(#[\w-]+)?`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	checked := 0
	for _, page := range files(t, ".", ".md") {
		prose := fencedCode.ReplaceAllString(read(t, page), "")
		prose = inlineCode.ReplaceAllString(prose, "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target := match[1]
			switch {
			case strings.Contains(target, "://"):
				continue
			case strings.HasPrefix(target, "#"):
				target = page + target
			default:
				target = path.Join(path.Dir(page), target)
			}
			checkTarget(t, page, target)
			checked++
		}
	}
	if checked == 0 {
		t.Error("found no links")
	}
}

// Comments, messages and the alerts' runbook URLs name pages too.
func TestEveryPageThatIsNamedExists(t *testing.T) {
	for _, file := range files(t, ".", ".go", ".yaml", ".yml", ".html", ".md", ".py", ".ts") {
		for _, target := range pageName.FindAllString(read(t, file), -1) {
			checkTarget(t, file, target)
		}
	}
}

func checkTarget(t *testing.T, from, target string) {
	t.Helper()
	file, anchor, _ := strings.Cut(target, "#")
	if _, err := fs.Stat(repository, file); err != nil {
		t.Errorf("%s points to %s, which doesn't exist", from, file)
		return
	}
	if anchor != "" && !slices.Contains(anchors(read(t, file)), anchor) {
		t.Errorf("%s points to %s, which has no #%s", from, file, anchor)
	}
}

// anchors returns those that GitHub gives a page.
func anchors(page string) (all []string) {
	prose := fencedCode.ReplaceAllString(page, "")
	for _, match := range heading.FindAllStringSubmatch(prose, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	for _, match := range htmlAnchor.FindAllStringSubmatch(prose, -1) {
		all = append(all, match[1])
	}
	return all
}

// files lists the project's own files under root that have one of the extensions.
func files(t *testing.T, root string, extensions ...string) (names []string) {
	t.Helper()
	err := fs.WalkDir(repository, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := name != root && strings.HasPrefix(entry.Name(), ".")
		isInstalled := slices.Contains([]string{"node_modules", "dist", "build", "venv"}, entry.Name())
		if entry.IsDir() && (isHidden || isInstalled) {
			return fs.SkipDir
		}
		if !entry.IsDir() && slices.Contains(extensions, path.Ext(name)) {
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
