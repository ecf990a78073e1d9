package command

import (
	"bytes"
	"testing"
)

func TestLookupTellsKindAndFirstKey(t *testing.T) {
	for _, c := range []struct {
		request string
		kind    Kind
		key     string
	}{
		{"gEt k", Shared, "k"},
		{"get", Shared, ""},
		{"eval s 0 a", Shared, ""},
		{"eval s 1 k a", Shared, "k"},
		{"zunion 2 k l", Shared, "k"},
		{"blmpop 0 1 k left", Blocking, "k"},
		{"xread count 1 streams k 0", Shared, "k"},
		{"xread Block 0 streams k 0", Blocking, "k"},
		{"xreadgroup group streams c streams k >", Shared, "k"},
		{"object encoding k", Shared, "k"},
		{"command", Shared, ""},
		{"client Id", Owning, ""},
		{"client novelty", Unknown, ""},
		{"json.get k", Shared, "k"},
		{"acme.login k", Unknown, "k"},
		{"ſet k v", Unknown, "k"},
	} {
		args := bytes.Fields([]byte(c.request))
		cmd, key := Lookup(args), ""
		if at := cmd.Key(args); at > 0 {
			key = string(args[at])
		}
		if cmd.Kind != c.kind || key != c.key {
			t.Errorf("%s: kind %d, key %q", c.request, cmd.Kind, key)
		}
	}
}

func TestSlotHashesTheFirstTagThatIsNotEmpty(t *testing.T) {
	if got := Slot([]byte("123456789")); got != 0x31C3 {
		t.Errorf("the check value of CRC-16/XMODEM is %#x", got)
	}
	for key, hashed := range map[string]string{"a{b}{c}": "b", "a{{b}}": "{b"} {
		if Slot([]byte(key)) != Slot([]byte(hashed)) {
			t.Errorf("%s is not in the slot of %s", key, hashed)
		}
	}
	if Slot([]byte("a{}{b}")) == Slot([]byte("b")) {
		t.Error("an empty tag must not be skipped")
	}
}
