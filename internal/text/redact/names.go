package redact

import (
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/shlex"
)

var wordOfName = regexp.MustCompile(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)

func words(name string) []string {
	words := wordOfName.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.TrimSuffix(strings.ToLower(strings.TrimRight(word, "0123456789")), "s")
	}
	return words
}

func endsInAny(word string, endings ...string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(word, ending) })
}

// NameSaysSecret says whether a variable, a param or a flag of that name holds a
// credential: AZURE_CLIENT_SECRET, PGPASSWORD, apiKey or --token. KEYBOARD, secretName
// and taintKey do not.
func NameSaysSecret(name string) bool {
	words := words(name)
	if len(words) == 0 || slices.Contains([]string{"name", "namespace", "file", "path", "dir"}, words[len(words)-1]) {
		return false
	}
	for i, word := range words {
		ofKubernetes := i > 0 && word == "key" && slices.Contains([]string{"taint", "label", "annotation", "topology", "toleration", "selector"}, words[i-1])
		if strings.Contains(word, "secret") || strings.Contains(word, "passw") || endsInAny(word, "passphrase", "token", "key") && !ofKubernetes {
			return true
		}
	}
	return false
}

// FieldSaysSecret is stricter, since objects are full of fields such as key,
// topologyKey and secretName.
func FieldSaysSecret(name string) bool {
	// Most names end in some other letter, and this is asked of every field.
	if name == "" || !strings.ContainsRune("tdnyTDNY", rune(name[len(name)-1])) {
		return false
	}
	return endsInAny(strings.Join(words(name), ""), "secret", "password", "passwd", "token", "apikey", "acceskey", "accesskey", "privatekey", "secretkey", "accountkey")
}

// AddNamed remembers the value if its name says that it is a secret.
func (s *Set) AddNamed(name, value string) {
	if NameSaysSecret(name) {
		s.Add(value)
	}
}

// AddEnvironment remembers the secrets among variables, given as NAME=value.
func (s *Set) AddEnvironment(variables []string) {
	for _, pair := range variables {
		name, value, _ := strings.Cut(pair, "=")
		s.AddNamed(name, value)
	}
}

var (
	// shellWord is a word of a command line, with its quotes, up to any operator.
	shellWord = regexp.MustCompile(`(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;&|()<>'"\\])+`)
	variable  = regexp.MustCompile(`^\$(\{?[A-Z_][A-Z0-9_]*\}?)?$`)
)

// AddShell remembers the secrets in a line of shell, as AddArguments does.
func (s *Set) AddShell(line string) {
	var args []string
	for _, word := range shellWord.FindAllString(line, -1) {
		unquoted, _ := shlex.Split(word) // the pattern has closed every quote
		args = append(args, strings.Join(unquoted, " "))
	}
	s.addFlags(args)
	for _, arg := range args {
		// A nested shell has its whole line in one word.
		if strings.Contains(arg, " ") && len(arg) < len(line) {
			s.AddShell(arg)
		}
	}
}

// AddArguments remembers the secrets in a command: the values of NAME=value,
// --name=value, --name value and "Name: value", and of the -p of a login.
func (s *Set) AddArguments(args []string) { s.AddShell(shellescape.QuoteCommand(args)) }

func (s *Set) addFlags(args []string) {
	login := slices.Contains(args, "login")
	for i, arg := range args {
		// In --from-literal=password=x, each = may be the one.
		for name, value, found := strings.Cut(arg, "="); found && !strings.Contains(name, " "); name, value, found = strings.Cut(value, "=") {
			s.addFlag(NameSaysSecret(name), name+"=", value)
		}
		if name, value, found := strings.Cut(arg, ": "); found && !strings.Contains(name, " ") {
			s.addFlag(FieldSaysSecret(name), name+": ", value)
		}
		if strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && i+1 < len(args) && !strings.HasPrefix(args[i+1], "--") {
			s.addFlag(NameSaysSecret(arg) || login && arg == "-p", arg+" ", args[i+1])
		}
	}
}

func (s *Set) addFlag(secret bool, flag, value string) {
	switch {
	case !secret || value == "" || variable.MatchString(value): // "$TOKEN" names a secret, and is none
	case len(value) < shortestSecret:
		s.Add(flag + value) // too short to mask wherever it stands
	default:
		s.Add(value)
	}
}
