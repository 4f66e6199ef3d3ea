package node

import "runtime/debug"

// version is set by the linker in a release build.
var version string

// Version is the release's, or else what the Go toolchain recorded.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if ok && version == "" && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	if version == "" {
		return "dev"
	}
	return version
}
