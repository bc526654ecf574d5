package redact

import (
	"regexp"
	"slices"
	"strings"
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
// credential: AZURE_CLIENT_SECRET, PGPASSWORD, apiKey or --token, but not KEYBOARD.
func NameSaysSecret(name string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool {
		return endsInAny(word, "secret", "password", "passwd", "passphrase", "token", "key")
	})
}

// fieldSaysSecret is stricter, since objects are full of fields such as key,
// topologyKey and secretName.
func fieldSaysSecret(name string) bool {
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
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		s.AddNamed(name, value)
	}
}

// AddArguments remembers the secrets on a command line: the values of NAME=value,
// --name=value and --name value, and of the -p of a login.
func (s *Set) AddArguments(args []string) {
	login := slices.Contains(args, "login")
	for i, arg := range args {
		// In --from-literal=password=x, each = may be the one.
		for name, value, found := strings.Cut(arg, "="); found && !strings.Contains(name, " "); name, value, found = strings.Cut(value, "=") {
			s.addArgument(name, value)
		}
		if strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && i+1 < len(args) {
			if login && arg == "-p" {
				arg = "--password"
			}
			s.addArgument(arg, args[i+1])
		}
	}
}

func (s *Set) addArgument(name, value string) {
	// "$TOKEN" names a secret, and is none.
	if !strings.HasPrefix(value, "$") && !strings.HasPrefix(value, "--") {
		s.AddNamed(name, strings.TrimRight(value, ";"))
	}
}
