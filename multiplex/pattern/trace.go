package pattern

import (
	"bytes"
	"net/url"
	"path"
	"slices"
)

const (
	// maxSteps bounds a trace. What a script does past it is neither learned nor predicted.
	maxSteps = 512
	// maxTraceCells bounds the values that a trace keeps of all its replies.
	maxTraceCells = 16 << 10
	// maxComparisons bounds the search for the sources of one trace's arguments, to a few milliseconds.
	maxComparisons = 1 << 20
)

// A trace is learned in four views at once, from the most particular to the most
// general: under its URL's strict or loose shape, by its calls' strict or loose
// shapes. The strict ones tell pages and keys apart; the loose ones carry over to
// a slug that was never seen.
const views = 4

// Trace is one run of a page: its URL as the first step, the calls made so far,
// and then the calls that are predicted to follow.
type Trace struct {
	steps []*Step
	made  int // how many of steps have happened

	cells       int
	comparisons int
	private     map[string]bool // the fields of its Private arguments, once it is being learned
}

// NewTrace starts the trace of a request for address, a URL with or without its scheme and host.
func NewTrace(address string) *Trace {
	parsed, err := url.Parse(address[:min(len(address), maxText/4)])
	if err != nil {
		parsed = &url.URL{}
	}
	call := Call{Scope: Hash(parsed.Host), Text: []byte(parsed.RequestURI())}
	call.AddTarget(0, len(call.Text))
	root := newRead(call)
	root.answered, root.Label = true, func() string { return pageName(root) }

	// The values of the query say which item is meant more often than which page.
	query := bytes.IndexByte(root.Text, '?')
	inPath := slices.DeleteFunc(slices.Clone(root.Args), func(arg Arg) bool { return query >= 0 && arg.Start > query })
	pathEnd := len(root.Text)
	if query >= 0 {
		pathEnd = query
	}
	strictPath, _ := shapes(0, root.Text[:pathEnd], inPath)
	for view := range root.places {
		page := root.loose
		if view < views/2 {
			page = mix(page, strictPath)
		}
		root.places[view] = mix(page, uint64(view))
	}
	// The words within a value come last, so that their number moves no other argument.
	for _, arg := range root.Args[len(inPath):] {
		if arg.Kind == Encoded && !isWord(root.Text[arg.Start:arg.End]) {
			root.Call.AddWords(arg.Start, arg.End)
		}
	}
	return &Trace{steps: []*Step{root}, made: 1}
}

// pageName shows a URL without anyone's data: all words are masked but the name of a PHP file.
func pageName(root *Step) string {
	address, _, _ := bytes.Cut(root.Text, []byte("?"))
	folder, file := path.Split(string(address))
	if path.Ext(file) != ".php" {
		folder, file = folder+file, ""
	}
	return replaceWords(folder, "*", func(string) bool { return true }) + file
}

// Full reports whether the trace takes no more steps.
func (t *Trace) Full() bool { return t.made >= maxSteps }

// Predicted returns the steps that are expected to follow, in order.
func (t *Trace) Predicted() []*Step { return t.steps[t.made:] }

// Forget drops all predictions.
func (t *Trace) Forget() { t.steps = slices.Delete(t.steps, t.made, len(t.steps)) }

// Add records a call that has been made. fulfils is the predicted step that it turned out to be, or nil.
func (t *Trace) Add(step, fulfils *Step) {
	if i := slices.Index(t.Predicted(), fulfils); i >= 0 {
		t.steps = slices.Delete(t.steps, t.made+i, t.made+i+1)
	}
	// Only a barrier behind a read tells anything. Others come and go, like the check of a persistent connection.
	if !t.Full() && (step.read || t.made > 1 && t.steps[t.made-1].read) {
		t.steps = slices.Insert(t.steps, t.made, step)
		t.made++
		t.place(t.made - 1)
	}
}

// Finish marks a read's reply as complete. One that could not have been served
// early, such as an error, turns its step into a barrier.
func (t *Trace) Finish(step *Step, servable bool) {
	step.answered = true
	if t.cells += len(step.cells); t.cells > maxTraceCells {
		step.cells, step.values, step.cut = nil, nil, true
	}
	if i := slices.Index(t.steps, step); i > 0 && !servable {
		step.read, step.strict, step.loose = false, step.Scope, step.Scope
		t.place(i)
	}
}

// place gives the steps from index on their keys, each of which stands for all calls up to it.
func (t *Trace) place(index int) {
	for i, step := range t.steps[index:] {
		previous := t.steps[index+i-1]
		for view := range step.places {
			shape := step.strict
			if view%2 == 1 {
				shape = step.loose
			}
			step.places[view] = mix(previous.places[view], shape)
		}
	}
}

// repeats reports whether the trace already holds this very call, which may then be a poll.
func (t *Trace) repeats(step *Step) bool {
	return slices.ContainsFunc(t.steps, func(other *Step) bool { return other.exact == step.exact })
}
