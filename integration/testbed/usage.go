package testbed

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Usage is what a server and its children use, as Linux reports it.
type Usage struct {
	// CPU is the user and system time so far.
	CPU time.Duration
	// Resident and PeakResident are in bytes.
	Resident, PeakResident uint64
	// Descriptors counts open files and sockets.
	Descriptors int
}

// PIDs lists the live processes of the server, oldest first: FPM's master and workers, or a proxy and the
// one to which it has upgraded.
func (p *Process) PIDs() ([]int, error) {
	members, err := p.members()
	pids := make([]int, len(members))
	for i, member := range members {
		pids[i] = member.PID
	}
	return pids, err
}

// Usage adds up what the server's live processes use.
func (p *Process) Usage() (Usage, error) {
	members, err := p.members()
	if err != nil {
		return Usage{}, err
	}
	var usage Usage
	for _, member := range members {
		proc, err := procfs.NewProc(member.PID)
		if err != nil {
			return Usage{}, err
		}
		status, err := proc.NewStatus()
		if err != nil {
			return Usage{}, err
		}
		descriptors, err := proc.FileDescriptorsLen()
		if err != nil {
			return Usage{}, err
		}
		// The id that clock_getcpuclockid gives. That clock is exact, where /proc counts in steps of 10 ms.
		var cpu unix.Timespec
		if err := unix.ClockGettime(int32(^member.PID<<3|2), &cpu); err != nil {
			return Usage{}, err
		}
		usage.CPU += time.Duration(cpu.Nano())
		usage.Resident += status.VmRSS
		usage.PeakResident += status.VmHWM
		usage.Descriptors += descriptors
	}
	return usage, nil
}

func (p *Process) members() ([]procfs.ProcStat, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	var members []procfs.ProcStat
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && stat.PGRP == p.PID() && stat.State != "Z" {
			members = append(members, stat)
		}
	}
	if len(members) == 0 {
		return nil, fmt.Errorf("%s is not running", p.Command.Args[0])
	}
	slices.SortFunc(members, func(a, b procfs.ProcStat) int {
		return cmp.Or(cmp.Compare(a.Starttime, b.Starttime), cmp.Compare(a.PID, b.PID))
	})
	return members, nil
}

// stopped returns an error while any thread of the server can still run.
func (p *Process) stopped() error {
	members, err := p.members()
	for _, member := range members {
		threads, _ := procfs.AllThreads(member.PID) // a process that has ended has none
		for _, thread := range threads {
			if stat, err := thread.Stat(); err == nil && stat.State != "T" && stat.State != "Z" {
				return fmt.Errorf("thread %d is not stopped", thread.PID)
			}
		}
	}
	return err
}
