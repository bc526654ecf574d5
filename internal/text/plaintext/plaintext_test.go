package plaintext

import (
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m":          "red",
		"\x1b]0;title\x07text":          "text",
		"a\x00b\x1bc\u009bd\r\n\te":     "abcd\n\te",
		"gnp.\u202eexe\uffff":           "gnp.exe",
		"bad \xff byte, 日本語 and 🙂 stay": "bad \ufffd byte, 日本語 and 🙂 stay",
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCapKeepsWholeCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, limit := rapid.String().Draw(t, "text"), rapid.IntRange(7, 40).Draw(t, "limit")
		if got := Cap(text, limit); len(got) > limit || !utf8.ValidString(got) || len(text) <= limit && got != text {
			t.Fatalf("got %q", got)
		}
	})
}
