package pattern

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var literal = regexp.MustCompile(`'[^']*'|\b\d+\b`)

// takeApart reads SQL, a URL, or else a cache key.
func takeApart(text string) *Call {
	call := &Call{Text: []byte(text)}
	switch {
	case strings.HasPrefix(text, "SELECT"):
		for _, at := range literal.FindAllStringIndex(text, -1) {
			if text[at[0]] == '\'' {
				call.Args = append(call.Args, Arg{at[0] + 1, at[1] - 1, Text})
			} else {
				call.Args = append(call.Args, Arg{at[0], at[1], Number})
			}
		}
	case strings.HasPrefix(text, "/"):
		call.AddTarget(0, len(text))
	default:
		call.AddWords(0, len(text))
	}
	return call
}

// play runs a page: its URL, then its calls, each with " -> " and its reply if that matters.
// A reply is JSON, or one column with | between the rows.
func play(m *Model, page ...string) (sent []string, hits int) {
	trace := NewTrace(page[0])
	predict := func() {
		for _, step := range m.Predict(trace, 0, time.Second, 128) {
			sent = append(sent, string(step.Text))
		}
	}
	for _, line := range page[1:] {
		text, reply, _ := strings.Cut(line, " -> ")
		step := NewRead(takeApart(text))
		step.Label = func() string { return literal.ReplaceAllString(text, "?") }
		if predicted := trace.Predicted(); len(predicted) > 0 && predicted[0].Same(step) {
			trace.Add(step, predicted[0])
			hits++
		} else {
			trace.Forget()
			trace.Add(step, nil)
		}
		predict()
		if strings.HasPrefix(reply, "{") {
			step.AddWords([]byte(reply))
		} else {
			for row, value := range strings.Split(reply, "|") {
				step.AddCell(row, 0, []byte(value))
			}
		}
		trace.Finish(step, true)
		predict()
	}
	m.Learn(trace)
	return sent, hits
}

// fill writes a run's values into a page: $n is a number, $m another, $w a word and $l a list.
func fill(page []string, run int) []string {
	list := []string{fmt.Sprint(90 + run), fmt.Sprint(50 + run), "7", "8"}[:2+run%3]
	sorted := slices.Clone(list)
	slices.SortFunc(sorted, func(a, b string) int { return strings.Compare(fmt.Sprintf("%3s", a), fmt.Sprintf("%3s", b)) })
	replacer := strings.NewReplacer("$n", fmt.Sprint(100+run), "$m", fmt.Sprint(7000+3*run), "$w", []string{"red-fox", "owl", "top-10-cats"}[run%3],
		"$rows", strings.Join(list, "|"), "$list", strings.Join(list, ","), "$sorted", strings.Join(sorted, ", "))
	filled := make([]string, len(page))
	for i, line := range page {
		filled[i] = replacer.Replace(line)
	}
	return filled
}

func TestTheThirdRunOfAPageIsPredicted(t *testing.T) {
	for name, page := range map[string][]string{
		"constants":          {"/", "SELECT a", "SELECT b WHERE x = 'two words' LIMIT 1"},
		"copies":             {"/", "SELECT a WHERE id = $n", "SELECT b WHERE id = $n", "SELECT c WHERE id = '$n'"},
		"from the URL":       {"/?p=$n", "SELECT a", "SELECT b WHERE id = $n"},
		"from a new slug":    {"/blog/$w/", "SELECT a", "SELECT b WHERE slug = '$w'"},
		"from a reply":       {"/", "SELECT a -> x|$m", "SELECT b WHERE id = $m"},
		"a reply's list":     {"/", "SELECT a -> $rows", "SELECT b IN ($list)", "SELECT c IN ($sorted)"},
		"one item of a list": {"/", "SELECT a WHERE id = $n", "SELECT b IN (1, $n, 2)"},
		"from JSON":          {"/", `/post/$n -> {"title":"$w $w","author":$m}`, "/user/$m?full=1"},
		"inside a key":       {"/", "user:$n", "user_$n_name", "cart-$n"},
		"words in keys":      {"/", "user:$w", "profile:$w", "avatar_$w"},
		"a search":           {"/?q=$w+$n", "/a", "/b?q=$w+$n", "SELECT c WHERE slug = '$w'"},
		"a random id":        {"/?id=a1b2c3d4e5f6$n", "/a", "/b?order=a1b2c3d4e5f6$n", "SELECT c WHERE id = 'a1b2c3d4e5f6$n'"},
		"the URL's code":     {"/?code=c$n", "SELECT a", "SELECT b WHERE x = 'c$n' AND password = ''"},
		"an empty key":       {"/", "/a", "/b?key=&q="},
		"the script's token": {"/", "/a?token=t$n", "/b?token=t$n"},
	} {
		t.Run(name, func(t *testing.T) {
			var m Model
			play(&m, fill(page, 0)...)
			play(&m, fill(page, 1)...)
			if sent, hits := play(&m, fill(page, 2)...); hits != len(page)-2 || len(sent) != hits {
				t.Fatalf("%d hits of %q", hits, sent)
			}
		})
	}
}

func TestAValueThatNeverChangedIsStillFollowed(t *testing.T) {
	var m Model
	page := []string{"/", "SELECT a WHERE id = $n", "SELECT b WHERE id = $n LIMIT 1"}
	for range 3 {
		play(&m, fill(page, 0)...)
	}
	if sent, hits := play(&m, fill(page, 1)...); hits != 1 {
		t.Fatalf("sent %q", sent)
	}
}

func TestPagesOfOneFrontControllerAreToldApartByTheirCalls(t *testing.T) {
	var m Model
	for run := range 40 {
		page := [][]string{{"/", "user:$n", "name:$n"}, {"/", "post:$n", "title:$n"}}[run%2]
		if sent, hits := play(&m, fill(page, run)...); run >= 4 && (hits != 1 || len(sent) != 1) {
			t.Fatalf("run %d sent %q", run, sent)
		}
	}
}

func TestOneScriptsCredentialsNeverEnterAnothersCall(t *testing.T) {
	for _, call := range []string{
		"/b?token=alice", "/b?api_key=alice", "/b?key=alice", "/b?x=alice9f8a7c6d5e4b", "/b/alice9f8a7c6d5e4b", "session:alice",
		"PHPREDIS_SESSION:alice", "sid:alice", "/b/tok-alice", "SELECT b WHERE session_id = 73915528", "SELECT b WHERE password = 'alice'", "SELECT b WHERE x = 'alice9F8a7c6D5e4b'",
	} {
		var m Model
		for range 20 {
			play(&m, "/", "first", call)
		}
		if sent, _ := play(&m, "/", "first"); len(sent) > 0 {
			t.Errorf("sent %q", sent)
		}
	}
}

func TestAWordThatAScriptUsedAsACredentialIsNoConstant(t *testing.T) {
	var m Model
	for range 5 {
		play(&m, "/", "/a?token=alice", "/b/alice")
	}
	if sent, _ := play(&m, "/", "/a?token=bob"); len(sent) > 0 {
		t.Errorf("sent %q", sent)
	}
}

func TestATokenFromAReplyIsWaitedFor(t *testing.T) {
	var m Model
	for range 5 {
		play(&m, "/", `/me -> {"token":"alice"}`, "/b/alice")
	}
	if sent, hits := play(&m, "/", `/me -> {"token":"bobby"}`, "/b/bobby"); len(sent) != 1 || hits != 1 {
		t.Errorf("sent %q", sent)
	}
}

func TestOnlyPlainWordsPassFromAPagesURLIntoAQuery(t *testing.T) {
	var m Model
	for run := range 3 {
		play(&m, fill([]string{"/?q=$w", "/a", "/b?q=$w"}, run)...)
	}
	for value, want := range map[string]int{"caf%C3%A9+au%20lait": 1, "../x": 0, "a%27b": 0, "a;b=c": 0, "a%0Ab": 0} {
		trace := NewTrace("/?q=" + value)
		trace.Add(NewRead(takeApart("/a")), nil)
		if sent := m.Predict(trace, 0, time.Second, 1); len(sent) != want {
			t.Errorf("%s gave %d predictions", value, len(sent))
		}
	}
}

func TestCallsBeforeThePagesFirstReadMayComeAndGo(t *testing.T) {
	var m Model
	for run := range 3 {
		trace := NewTrace("/")
		for range run {
			trace.Add(NewBarrier(), nil)
		}
		trace.Add(NewRead(takeApart("first")), nil)
		if run == 2 && len(m.Predict(trace, 0, time.Second, 1)) != 1 {
			t.Fatal("nothing was predicted")
		}
		trace.Forget()
		trace.Add(NewRead(takeApart("second")), nil)
		m.Learn(trace)
	}
}

func TestOnlyHarmlessValuesAreSubstituted(t *testing.T) {
	for _, value := range []string{"1 OR 1", `x\`, "a b", "é", "", "1,", "word"} {
		var m Model
		for run := range 3 {
			play(&m, fill([]string{"/", "SELECT a WHERE x = '$n'", "SELECT b WHERE id = $n"}, run)...)
		}
		if sent, _ := play(&m, "/", "SELECT a WHERE x = '"+value+"'"); len(sent) > 0 {
			t.Errorf("sent %q", sent)
		}
	}
}

func TestLittleIsWastedOnPagesThatCannotBePredicted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, second := range map[string]func() string{
		"a random value":  func() string { return fmt.Sprint("SELECT b WHERE id = ", random.IntN(1000)) },
		"one of two":      func() string { return fmt.Sprint("SELECT b WHERE id = ", random.IntN(2)) },
		"a branch":        func() string { return "SELECT " + []string{"b", "c"}[random.IntN(2)] },
		"a likely branch": func() string { return "SELECT " + []string{"b", "b", "b", "c"}[random.IntN(4)] },
	} {
		var m Model
		wasted := 0
		for range 1000 {
			sent, hits := play(&m, "/", "SELECT a", second())
			wasted += len(sent) - hits
		}
		if wasted > 40 {
			t.Errorf("%s: %d of 2000 calls wasted", name, wasted)
		}
	}
}

func TestAPageThatChangesIsLearnedAnew(t *testing.T) {
	var m Model
	for range 50 {
		play(&m, "/", "SELECT a", "SELECT b")
	}
	wasted, hits := 0, 0
	for range 15 {
		sent, hit := play(&m, "/", "SELECT a", "SELECT c")
		wasted, hits = wasted+len(sent)-hit, hits+hit
	}
	if wasted > 4 || hits < 5 {
		t.Fatalf("%d wasted, %d hits", wasted, hits)
	}
}

func TestTheModelStaysBoundedAndKeepsWhatIsInUse(t *testing.T) {
	var m Model
	for run := range 3000 {
		play(&m, "/noise", fmt.Sprintf("SELECT c%d %s", run, strings.Repeat("x", 2000)))
		if _, hits := play(&m, "/hot", "SELECT a", "SELECT b"); run > 2 && hits != 1 {
			t.Fatalf("run %d missed", run)
		}
	}
	if nodes := len(m.young) + len(m.old); nodes > 2*generationSize/4000+100 {
		t.Fatalf("%d nodes", nodes)
	}
}

func TestTheListOfPatternsHoldsNobodysData(t *testing.T) {
	var m Model
	for range 3 {
		play(&m, "/alice/show.php?mail=alice", "SELECT a WHERE name = 'alice'", "SELECT b WHERE id = 4711")
	}
	const want = "[{/*/show.php 3 SELECT a WHERE name = ? [{SELECT b WHERE id = ? 1 [constant]}]}]"
	if got := fmt.Sprint(m.Patterns()); got != want {
		t.Fatalf("got %s", got)
	}
}

func FuzzAPredictionKeepsTheShapeOfWhatWasLearned(f *testing.F) {
	f.Add("/a?b=1,2&token=x", "7", "8", "x' OR '1")
	f.Fuzz(func(t *testing.T, address, first, second, third string) {
		var m Model
		for _, value := range []string{first, second, third} {
			sent, _ := play(&m, address, "key:"+value+" -> "+value, "SELECT b WHERE id = "+strings.Map(digitsOnly, value)+"0")
			for _, text := range sent {
				if id, ok := strings.CutPrefix(text, "SELECT b WHERE id = "); !ok || !isList([]byte(id)) {
					t.Fatalf("sent %q", text)
				}
			}
		}
	})
}

func digitsOnly(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

func TestAPageOfManyLargeRepliesIsKeptAndSearchedWithinBounds(t *testing.T) {
	trace := NewTrace("/")
	for i := range 2 * maxSteps {
		step := NewRead(takeApart(fmt.Sprint("SELECT a WHERE id = ", 1_000_000+i)))
		trace.Add(step, nil)
		for row := range maxCells {
			step.AddCell(row, 0, []byte("7"))
		}
		trace.Finish(step, true)
	}
	new(Model).Learn(trace)
	kept := 0
	for _, step := range trace.steps {
		kept += len(step.cells)
	}
	if len(trace.steps) != maxSteps || kept > maxTraceCells || trace.comparisons > 2*maxComparisons {
		t.Fatalf("%d steps, %d cells, %d comparisons", len(trace.steps), kept, trace.comparisons)
	}
}
