// Release builds static archives and their checksums. Run it from the repository's root:
//
//	go -C tools run ./release -version v1.0.0 -platforms linux/amd64
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const versionSymbol = "github.com/chainbell/chainbell/services/chainbell/internal/node.version"

// A version becomes part of a file's name and of the linker's arguments.
var validVersion = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)

func main() {
	version := flag.String("version", "", "the version; by default what git describe says")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64", "the platforms, comma-separated")
	out := flag.String("out", "dist", "where the archives go, from the repository's root")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*version, strings.Split(*platforms, ","), *out); err != nil {
		log.Fatal("release: ", err)
	}
}

func git(args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

func run(version string, platforms []string, out string) error {
	root, err := git("rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	if err := os.Chdir(root); err != nil {
		return err
	}
	if version == "" {
		version, err = git("describe", "--tags", "--always", "--dirty")
		if err != nil {
			return err
		}
	}
	if !validVersion.MatchString(version) {
		return errors.New("-version must be like v1.2.3")
	}
	// With the commit's time on its files, an archive comes out the same every time.
	date, err := git("log", "-1", "--format=%cI")
	if err != nil {
		return err
	}
	committed, err := time.Parse(time.RFC3339, date)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}

	var checksums []byte
	for _, platform := range platforms {
		goos, goarch, ok := strings.Cut(strings.TrimSpace(platform), "/")
		if !ok {
			return fmt.Errorf("-platforms: %q must be like linux/amd64", platform)
		}
		archive, err := build(version, goos, goarch, committed)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		name := fmt.Sprintf("chainbell_%s_%s_%s.tar.gz", version, goos, goarch)
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "checksums.txt"), checksums, 0o644)
}
