package engine

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
)

func TestWhatMayFailCallsAnErrorOfARM(t *testing.T) {
	// An operation that fails after it was accepted has the status 200.
	for status, want := range map[int][]string{http.StatusTooManyRequests: {"Code", "429"}, http.StatusOK: {"Code"}} {
		if got := codes(fmt.Errorf("scale: %w", &azcore.ResponseError{ErrorCode: "Code", StatusCode: status})); !slices.Equal(got, want) {
			t.Errorf("status %d: got %q, want %q", status, got, want)
		}
	}
}
