//go:build !unix

package pgtest

import "os/exec"

// account is always the current user on a system that has no root.
type account struct{}

func ownerFor(string) (account, error) { return account{}, nil }

func (account) apply(*exec.Cmd) {}
