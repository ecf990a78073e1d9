package rig_test

import (
	"os"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestAPageWithTheWrongOutputFailsItsScenario(t *testing.T) {
	var dir string
	result := rig.Execute("test", rig.Options{Quick: true}, func(r *rig.Run) {
		dir = r.Dir
		page := rig.Page{
			FPM:  testbed.FPMOptions{Workers: 2, Files: map[string]string{"name.php": `<?php echo getenv('CONTENDER');`}},
			Next: func() (string, string) { return "/name.php", "right" },
		}
		r.Pages(page, &rig.Contender{Name: "right"}, nil).Figure("first", rig.Millis)
		r.Traffic(page, 0, &rig.Contender{Name: "wrong"}).Figure("second", rig.Rate)
	})
	if !strings.Contains(result.Failure, `through wrong gave "wrong", want "right"`) {
		t.Errorf("the failure is %q", result.Failure)
	}
	if len(result.Figures) != 1 || !(result.Figures[0].Median("right") > 0) {
		t.Errorf("got %d figures, want only the first, with a time:\n%s", len(result.Figures), result.Text())
	}
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("%s was not removed (%v)", dir, err)
	}
}

func TestTheWarmUpTurnIsNotMeasured(t *testing.T) {
	result := rig.Execute("test", rig.Options{Quick: true}, func(r *rig.Run) {
		turns := map[string]float64{"a": 0, "b": 10}
		r.Turns([]*rig.Contender{{Name: "a"}, {Name: "b"}}, func(c *rig.Contender) rig.Sample {
			turns[c.Name]++
			return rig.Sample{rig.Millis: turns[c.Name]}
		}).Figure("turn", rig.Millis)
	})
	if got, want := result.Text(), "    turn (ms): a 2; b 12\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
