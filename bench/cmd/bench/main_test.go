package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/bench/report"
)

func TestPublishingReplacesOnlyTheResults(t *testing.T) {
	original, err := os.ReadFile("../../../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "performance.md")
	if err := os.WriteFile(path, original, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, run := range []string{"the first run", "the second run"} {
		if err := writeDocs(&report.Report{Setup: []string{run}}, dir); err != nil {
			t.Fatal(err)
		}
	}
	published, _ := os.ReadFile(path)
	page := string(published)
	_, method, _ := strings.Cut(string(original), "<!-- end generated results -->")
	if !strings.HasPrefix(page, "# Performance") || !strings.HasSuffix(page, method) ||
		strings.Contains(page, "the first run") || !strings.Contains(page, "the second run") {
		t.Errorf("the page is now:\n%s", page)
	}
}
