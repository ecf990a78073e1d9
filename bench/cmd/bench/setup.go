package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// setup describes the run, for readers who want to repeat it.
func setup() []string {
	command := "make bench"
	if *only != "" {
		command += " ONLY='" + *only + "'"
	}
	if *proxySQL != "" {
		command += " PROXYSQL=..."
	}
	if *quick {
		command += " BENCHFLAGS=-quick"
	}
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	load, _ := os.ReadFile("/proc/loadavg")
	versions := []string{
		runtime.Version(), version("PHP", "php", "-v"), version("MariaDB", "mariadbd", "--version"),
		version("Redis", "redis-server", "--version"), version("nginx", "nginx", "-v"), version("twemproxy", "nutcracker", "-V"),
	}
	if *proxySQL != "" {
		versions = append(versions, version("ProxySQL", *proxySQL, "--version"))
	}
	return []string{
		fmt.Sprintf("Command: `%s`, on %s.", command, time.Now().Format(time.DateOnly)),
		fmt.Sprintf("Hardware: %d cores of %s, %s/%s, shared by clients, proxies and servers. Load average at the start: %s.",
			runtime.NumCPU(), find(`model name\s*: (.*)`, cpuinfo), runtime.GOOS, runtime.GOARCH, find(`^(\S+)`, load)),
		"Versions: " + strings.Join(versions, ", ") + ".",
	}
}

func version(name, program, option string) string {
	if path, err := testbed.Find(program); err == nil {
		program = path
	}
	out, _ := exec.Command(program, option).CombinedOutput()
	return name + " " + find(`(\d+\.\d+\.\d+)`, out)
}

func find(pattern string, text []byte) string {
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}
