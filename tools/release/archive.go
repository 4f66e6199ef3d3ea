package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// extras are the patterns of what is packed beside the binary.
var extras = []string{"README.md", "LICENSE*", "docs/*.*", "docs/reference/*", "examples/deposit.json"}

// build returns one platform's archive.
func build(version, goos, goarch string, modified time.Time) ([]byte, error) {
	dir, err := os.MkdirTemp("", "chainbell-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "chainbell")
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X "+versionSymbol+"="+version, "-o", binary, "./services/chainbell")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("go build: %w", err)
	}

	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	add := func(path, name string, mode int64) error {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(data)), ModTime: modified}); err != nil {
			return err
		}
		_, err = archive.Write(data)
		return err
	}
	err = add(binary, "chainbell", 0o755)
	for _, pattern := range extras {
		paths, globErr := filepath.Glob(pattern)
		err = errors.Join(err, globErr)
		for _, path := range paths {
			err = errors.Join(err, add(path, filepath.ToSlash(path), 0o644))
		}
	}
	err = errors.Join(err, archive.Close(), zipped.Close())
	return out.Bytes(), err
}
