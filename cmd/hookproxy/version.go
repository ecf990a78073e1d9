package main

import (
	"runtime/debug"
	"strings"
)

// version is set by the linker in packaged builds.
var version string

// buildVersion falls back on what Go has stamped from the module or its repository.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return version
}
