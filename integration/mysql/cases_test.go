package mysql_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// step is one line of a case. testdata/cases/README.md has the format.
type step struct {
	Client string `json:"client"`
	Mark   string `json:"mark"`
	Text   string `json:"text"`
}

type differentialCase struct {
	name  string
	only  []string
	steps []step
}

var stepPattern = regexp.MustCompile(`^(\w+)([:!?]) (.+)$`)

func readCases(t *testing.T) (cases []*differentialCase) {
	files, err := filepath.Glob("testdata/cases/*.cases")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, file := range files {
		topic := strings.TrimSuffix(filepath.Base(file), ".cases")
		for _, block := range strings.Split("\n"+readFile(t, file), "\n== ")[1:] {
			lines := strings.Split(strings.TrimSpace(block), "\n")
			c := &differentialCase{name: topic + ": " + lines[0]}
			for _, line := range lines[1:] {
				switch match := stepPattern.FindStringSubmatch(line); {
				case strings.HasPrefix(line, "#"):
				case match == nil:
					t.Fatalf("%s: %q is not a step", file, line)
				case match[1] == "only":
					c.only = strings.Fields(match[3])
				default:
					c.steps = append(c.steps, step{match[1], match[2], match[3]})
				}
			}
			cases = append(cases, c)
		}
	}
	return cases
}

// runsOn reports whether the case's "only" line allows choice, which is one of all.
func runsOn[S ~string](c *differentialCase, choice S, all []S) bool {
	named := func(s S) bool { return slices.Contains(c.only, string(s)) }
	return named(choice) || !slices.ContainsFunc(all, named)
}

func (c *differentialCase) mentions(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return pattern.MatchString(s.Text) })
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
