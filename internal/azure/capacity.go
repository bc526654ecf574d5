package azure

import (
	"errors"
	"net/http"
	"regexp"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
)

var (
	withheldCode = regexp.MustCompile(`(?i)quota|allocation|capacity|SkuNotAvailable|throttl|TooManyRequests|AuthenticationToken`)
	// Compute's code for a quota is OperationNotAllowed, which has many other uses.
	quotaMessage = regexp.MustCompile(`exceeding (approved .+ quota|quota limits)`)
)

// IsCapacityError says whether err is throttling, a lack of quota or capacity, or an
// expired credential.
func IsCapacityError(err error) bool {
	if errors.Is(err, errNoToken) {
		return true
	}
	refusal, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return false
	}
	return refusal.StatusCode == http.StatusTooManyRequests || refusal.StatusCode == http.StatusUnauthorized ||
		slices.ContainsFunc(Codes(err), withheldCode.MatchString) ||
		slices.ContainsFunc(problems(refusal), func(p problem) bool { return quotaMessage.MatchString(p.Message) })
}

// IsSignInError says that there is no token, or that ARM has refused it.
func IsSignInError(err error) bool {
	return errors.Is(err, errNoToken) || Status(err) == http.StatusUnauthorized
}
