package kube

import (
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Refusal is the way in which admission turned a request down. Later values
// say less about the request, and outrank earlier ones.
type Refusal int

const (
	// NotRefused is success, or any other failure.
	NotRefused Refusal = iota
	// Denied is the considered answer of a policy, a webhook, a quota or Pod Security.
	Denied
	// PolicyError is a policy that fails closed, and whose CEL did not compile or run.
	PolicyError
	// WebhookUnavailable is a webhook that fails closed, and could not be called.
	WebhookUnavailable
)

func (r Refusal) String() string {
	return [...]string{"nothing refused it", "it was denied", "a policy's CEL failed", "a webhook could not be called"}[r]
}

// GuardFailed says that the guard is broken, and would have refused anything.
func (r Refusal) GuardFailed() bool { return r > Denied }

// The API server has no status reason for any of this: only its words tell.
var (
	policyDenial  = regexp.MustCompile(`(?:(?:Validating|Mutating)AdmissionPolicy|policy) '[^']*'(?: with binding '[^']*')? denied request: `)
	policyFailure = regexp.MustCompile(`(?s)^(?:expression '.*' resulted in error|compilation (?:error|failed)|validation failed due to running out of cost budget|failed to configure policy)`)
	otherDenial   = regexp.MustCompile(`admission webhook "[^"]*" denied the request|exceeded quota: |violates PodSecurity`)
	failedCall    = regexp.MustCompile(`failed calling webhook ("[^"]*")`)
)

// ParseRefusal classifies a message of the API server.
func ParseRefusal(message string) Refusal {
	at := policyDenial.FindStringIndex(message)
	switch {
	case at != nil && policyFailure.MatchString(message[at[1]:]):
		return PolicyError
	case at != nil || otherDenial.MatchString(message):
		return Denied
	case failedCall.MatchString(message):
		return WebhookUnavailable
	}
	return NotRefused
}

// AsDenial returns what a working guard of the same name would have said in place
// of a failed one's message, less its own reason.
func AsDenial(message string) string {
	if webhook := failedCall.FindStringSubmatch(message); webhook != nil {
		return "admission webhook " + webhook[1] + " denied the request"
	}
	before, _, _ := strings.Cut(message, " resulted in error")
	if at := policyDenial.FindStringIndex(message); before == message && at != nil {
		return message[:at[1]]
	}
	return before
}

// RefusedError is a refusal that did not come straight from a client, such as
// one that a command has printed.
type RefusedError struct {
	Refusal Refusal
	Err     error
}

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// RefusalOf returns the highest refusal among the API server's answers in err.
func RefusalOf(err error) (highest Refusal) {
	switch e := err.(type) { //nolint:errorlint // this is the walk over the whole tree
	case *RefusedError:
		return e.Refusal
	case apierrors.APIStatus:
		return ParseRefusal(e.Status().Message)
	case interface{ Unwrap() error }:
		return RefusalOf(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			highest = max(highest, RefusalOf(inner))
		}
	case interface{ Errors() []error }:
		for _, inner := range e.Errors() {
			highest = max(highest, RefusalOf(inner))
		}
	}
	return highest
}

// Refused says whether err is a denial by a guard that works.
func Refused(err error) bool { return RefusalOf(err) == Denied }

// Blocked says whether admission turned a request down, for whatever reason.
func Blocked(err error) bool { return RefusalOf(err) != NotRefused }
