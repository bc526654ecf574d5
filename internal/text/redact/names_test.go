package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"pgregory.net/rapid"
)

func TestNamesThatSaySecret(t *testing.T) {
	for name, want := range map[string]bool{
		"AZURE_CLIENT_SECRET": true, "PGPASSWORD": true, "apiKey": true, "--sas-token": true, "SSH_KEYS": true, "password2": true, "SECRETVALUE": true,
		"KEYBOARD": false, "TOKENIZER": false, "PWD": false, "secretName": false, "taintKey": false, "replicas": false,
	} {
		if NameSaysSecret(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func TestSecretsOnACommandLine(t *testing.T) {
	const line = `MY_TOKEN=hid-one az login -p hid-two; x=$(a --secret hid-three) --key=hid-four|b --from-literal=password=hid-five&& ` +
		`c -H "x-api-key: hid-six" --password '$hid-seven' --token hid8; sh -c 'd --token "hid nine"' --token $FROM_ENV --name visible`
	var s Set
	s.AddShell(line)
	if got := s.String("hid-three hid-four hid-five " + line); strings.Contains(got, "hid") || !strings.HasSuffix(got, "$FROM_ENV --name visible") {
		t.Errorf("got %s", got)
	}
}

func TestASecretIsMaskedInEveryEncodingThatWeApply(t *testing.T) {
	inJSON := func(text string) string {
		data, _ := json.Marshal(text)
		return string(data)
	}
	encodings := []func(string) string{shellescape.Quote, inJSON, func(text string) string { return fmt.Sprintf("%q", text) }}
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[a-z'"<&\\ é$]{0,4}`).Draw(t, "head") + "MADEUPvalue" + rapid.StringMatching(`[a-z'"<&\\é$]{0,4}`).Draw(t, "tail")
		prefix := rapid.StringMatching(`[a-z]{0,5}=`).Draw(t, "prefix")
		var s Set
		s.Add(secret)
		text := prefix + secret
		for _, encode := range rapid.SliceOfN(rapid.SampledFrom(encodings), 0, 2).Draw(t, "encodings") {
			text = encode(text)
		}
		if got := s.String(text); strings.Contains(got, "MADEUP") {
			t.Fatalf("%s became %s", text, got)
		}
		if encoded := base64.StdEncoding.EncodeToString([]byte(prefix + secret + "\n")); !strings.Contains(s.String(encoded), Mask) {
			t.Fatalf("%s is not masked", encoded)
		}
	})
}

func TestFieldsMasksCredentialsAndLeavesTheObject(t *testing.T) {
	const pod = `{"env":[{"name":"DB_PASSWORD","value":"x"},{"name":"MODE","value":"fast"}],"tolerations":[{"key":"a"}],"vault":{"api-key":"x","secretName":"b"}}`
	var object map[string]any
	if err := json.Unmarshal([]byte(pod), &object); err != nil {
		t.Fatal(err)
	}
	masked, _ := json.Marshal(Fields(object))
	original, _ := json.Marshal(object)
	if string(masked) != strings.ReplaceAll(pod, `"x"`, `"`+Mask+`"`) || string(original) != pod {
		t.Errorf("masked %s\noriginal %s", masked, original)
	}
}
