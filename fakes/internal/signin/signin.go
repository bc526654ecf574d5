// Package signin is as much of Entra ID as a service principal needs to get a token.
package signin

import (
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The one tenant and service principal that the emulator names. It accepts any others.
const (
	Tenant   = "00000000-0000-0000-0000-000000000001"
	ClientID = "00000000-0000-0000-0000-000000000002"
)

// Authority hands out one token, to whoever gives that token as client secret.
type Authority struct {
	Token string
}

// Register adds the routes of the v2.0 endpoints, and those that MSAL uses for the tenant "adfs".
func (a Authority) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /{tenant}/v2.0/.well-known/openid-configuration", discover)
	mux.HandleFunc("GET /adfs/.well-known/openid-configuration", discover)
	mux.HandleFunc("POST /{tenant}/oauth2/v2.0/token", a.issue)
	mux.HandleFunc("POST /{tenant}/oauth2/token", a.issue)
	mux.HandleFunc("GET /metadata/endpoints", describeCloud)
}

// Accepts reports whether the request bears the token, or the access token that a sign-in gives for it.
func (a Authority) Accepts(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && (same(token, a.Token) || same(token, a.accessToken()))
}

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

func discover(w http.ResponseWriter, r *http.Request) {
	tenant, _, _ := strings.Cut(r.URL.Path[1:], "/")
	base := "https://" + r.Host + "/" + tenant
	answer(w, http.StatusOK, map[string]any{
		"issuer":                 base + "/v2.0",
		"authorization_endpoint": base + "/oauth2/v2.0/authorize",
		"token_endpoint":         base + "/oauth2/v2.0/token",
	})
}

func (a Authority) issue(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.PostFormValue("grant_type") != "client_credentials":
		answer(w, http.StatusBadRequest, map[string]any{
			"error": "unsupported_grant_type", "error_description": "The emulator implements client_credentials only.",
		})
	case !same(r.PostFormValue("client_secret"), a.Token):
		answer(w, http.StatusUnauthorized, map[string]any{
			"error": "invalid_client", "error_description": "The client secret must be the emulator's token.",
		})
	default:
		// Without expires_on, clients of the first token endpoint sign in before every request.
		expires := strconv.FormatInt(time.Now().Unix()+86400, 10)
		answer(w, http.StatusOK, map[string]any{"token_type": "Bearer", "access_token": a.accessToken(), "expires_in": 86400, "expires_on": expires})
	}
}

func answer(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has hung up
}
