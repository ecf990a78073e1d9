package pattern

import (
	"bytes"
	"iter"
	"regexp"
)

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }

func isWordByte(b byte) bool { return isDigit(b) || isLetter(b) || b == '_' || b == '-' }

func consistsOf(value []byte, class func(byte) bool) bool {
	for _, b := range value {
		if !class(b) {
			return false
		}
	}
	return len(value) > 0
}

func isInteger(value []byte) bool { return consistsOf(value, isDigit) }

func isWord(value []byte) bool { return consistsOf(value, isWordByte) }

// isList reports whether value is one integer, or several with "," or ", " between them.
func isList(value []byte) bool {
	for item := range bytes.SplitSeq(value, []byte(",")) {
		if !isInteger(bytes.TrimPrefix(item, []byte(" "))) {
			return false
		}
	}
	return value[0] != ' '
}

// plainQuery matches words, dates, addresses and searches in any language. It has no quote,
// slash or bracket, since an early call skips whatever check the script makes of its input.
var plainQuery = regexp.MustCompile(`^(?i:[\w+,.:-]|%(20|2C|3A|40|[89A-F][0-9A-F]))+$`)

// accepts is the one rule for what may be written into another place than it came from.
func (k Kind) accepts(value []byte) bool {
	return k == Private || k != Encoded && isList(value) || k == Text && isWord(value) || k == Encoded && plainQuery.Match(value)
}

// words yields the start and end of each word in text.
func words(text []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start := 0; start < len(text); start++ {
			end := start
			for end < len(text) && isWordByte(text[end]) {
				end++
			}
			if end > start && !yield(start, end) {
				return
			}
			start = end
		}
	}
}

// replaceWords puts mark in place of each word of text that matches.
func replaceWords(text, mark string, matches func(word string) bool) string {
	var replaced []byte
	at := 0
	for start, end := range words([]byte(text)) {
		if matches(text[start:end]) {
			replaced, at = append(append(replaced, text[at:start]...), mark...), end
		}
	}
	return string(replaced) + text[at:]
}

var (
	credentialWord = regexp.MustCompile(`(?i)token|secret|passw|pwd|sess(ion|id|[^a-z]|$)|signature|credential|bearer|jwt|nonce|cookie|(api|access|auth|private).?key|auth([^o]|oriz|$)|(^|[^a-z])(sid|tok|otp|pass)[^a-z]`)
	credentialName = regexp.MustCompile(`(?i)(^|[^a-z])(key|sig|sid|pass|code|hash|mac|hmac|otp|pin|ticket|tok|appid)$|[a-z](?-i:Key)$`)
	publicCode     = regexp.MustCompile(`(?i)(country|currency|lang|language|locale|post|postal|product|region|zip).code$`)
)

func credentialParameter(name []byte) bool {
	return len(name) > 2 && (credentialWord.Match(name) || credentialName.Match(name) && !publicCode.Match(name))
}

// looksRandom reports whether value holds a long run that keeps changing
// between digits, small letters and capitals, as tokens and hashes do.
func looksRandom(value []byte) bool {
	class := func(b byte) byte { return b >> 5 } // digits, capitals and small letters differ here
	run, changes := 0, 0
	for i, b := range value {
		switch {
		case b == ' ' || b == '_' || b == ':':
			run, changes = 0, 0
		case run > 0 && class(b) != class(value[i-1]) && b != '-' && value[i-1] != '-':
			changes++
			fallthrough
		default:
			run++
		}
		if run >= 12 && changes >= 4 {
			return true
		}
	}
	return false
}

const (
	// namingReach is how far before an argument its name is looked for.
	namingReach = 24
	// shortestSecret keeps LIMIT 10 and 'en' from counting as credentials for the company that they keep.
	shortestSecret = 4
)

// mayBeCredential reports whether an argument's value must not be remembered
// for other scripts, going by its looks and by the words just before it.
func mayBeCredential(text []byte, arg Arg) bool {
	value := text[arg.Start:arg.End]
	if len(value) == 0 || arg.Kind == Number && len(value) < shortestSecret {
		return false
	}
	return arg.Kind == Private || looksRandom(value) || credentialWord.Match(text[max(arg.Start-namingReach, 0):arg.End])
}

// addFields adds to set the secrets in a private value such as "Bearer x" or "a=x; b=y".
func addFields(set map[string]bool, private []byte) {
	for field := range bytes.FieldsFuncSeq(private, func(r rune) bool { return r == ' ' || r == ';' }) {
		if _, value, named := bytes.Cut(bytes.TrimRight(field, "="), []byte("=")); named {
			field = value
		}
		if len(field) >= shortestSecret {
			set[string(field)] = true
		}
	}
}
