package redact

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

const privateKey = "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIplanted\nAwEHoUQDQgAE\n-----END EC PRIVATE KEY-----"

func TestShapesAreMaskedAndJSONSurvives(t *testing.T) {
	var s Set
	for _, text := range []string{
		"Authorization: Bearer planted",
		"sent Bearer planted0123456789abcdef to it",
		"got eyJhbGciOiJ9.eyJplantedzdWIi.c2ln back",
		privateKey,
		"cut short: -----BEGIN PRIVATE KEY-----\nMIIplanted",
		"    client-key-data: planted=",
		`{"client-key-data":"planted"}`,
		"    token: planted0123456789abcdef",
		`{"access_token":"planted0123456789abcdef"}`,
		"https://a.blob.example/d?sv=2020&sig=planted%3D&se=1",
		"AccountName=a;AccountKey=planted==;",
	} {
		if got := s.String(text); strings.Contains(got, "planted") {
			t.Errorf("%q became %q", text, got)
		}
		quoted, _ := json.Marshal(map[string]string{"log": text, "next": "kept"})
		if got := s.String(string(quoted)); strings.Contains(got, "planted") || !json.Valid([]byte(got)) || !strings.Contains(got, `"next":"kept"`) {
			t.Errorf("%s became %s", quoted, got)
		}
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	var s Set
	s.Add("")
	s.Add("true")
	s.Add("apiVersion: v1\nkind: Config\nusers:\n- name: admin\n")
	text := "apiVersion: v1\nkind: ConfigMap\nautomountServiceAccountToken: true\nthe bearer of a token: none"
	if got := s.String(text); got != text {
		t.Errorf("got %q", got)
	}
}

func TestOverlappingSecretsLeaveNothing(t *testing.T) {
	var s Set
	s.Add("abcdefgh")
	s.Add("efghijkl")
	if got := s.String("<abcdefghijkl>"); got != "<"+Mask+">" {
		t.Errorf("got %q", got)
	}
}

func TestWriterMasksHoweverTheTextIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s Set
		secret := rapid.StringMatching(`[A-Z]{8}["&/ ]?[A-Z]{8}`).Draw(t, "secret")
		s.Add(secret)
		quoted, _ := json.Marshal(secret)
		text := "a " + secret + "\nb " + string(quoted) + "\n" + privateKey + "\nc " + base64.StdEncoding.EncodeToString([]byte(secret))
		var out strings.Builder
		w := s.Writer(&out)
		for text != "" {
			n := rapid.IntRange(1, len(text)).Draw(t, "cut")
			if _, err := w.Write([]byte(text[:n])); err != nil {
				t.Fatal(err)
			}
			text = text[n:]
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		if want := "a [redacted]\nb \"[redacted]\"\n[redacted]\nc [redacted]"; out.String() != want {
			t.Fatalf("got %q", out.String())
		}
	})
}

func TestObjectMasksACopyOfASecretAndLearnsIt(t *testing.T) {
	secret := func(data, plain, applied string) map[string]any {
		return map[string]any{
			"apiVersion": "v1", "kind": "Secret",
			"metadata":   map[string]any{"name": "db", "annotations": map[string]any{lastApplied: applied, "team": "a"}},
			"data":       map[string]any{"password": data},
			"stringData": map[string]any{"key": plain},
		}
	}
	var s Set
	original := secret("aHVudGVyMjI=", "swordfish", "{...}")
	s.Object(original)
	if diff := cmp.Diff(secret(Mask, Mask, Mask), Fields(original)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(secret("aHVudGVyMjI=", "swordfish", "{...}"), original); diff != "" {
		t.Errorf("the original has changed: %s", diff)
	}
	if got := s.String("hunter22 aHVudGVyMjI= swordfish c3dvcmRmaXNo"); got != strings.TrimSpace(strings.Repeat(Mask+" ", 4)) {
		t.Errorf("got %q", got)
	}
}
