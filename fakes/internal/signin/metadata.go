package signin

import (
	"encoding/base64"
	"fmt"
	"net/http"
)

// objectID is the service principal's id in the directory.
const objectID = "00000000-0000-0000-0000-000000000003"

// accessToken has the shape of a JWT. A client that finds no oid claim in its token
// asks Microsoft Graph who it is. The secret stands in place of the signature, so
// whatever hides the secret in a log also makes this token useless there.
func (a Authority) accessToken() string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"oid":%q,"tid":%q,"appid":%q}`, objectID, Tenant, ClientID)
	return encode([]byte(`{"alg":"none","typ":"JWT"}`)) + "." + encode(claims) + "." + a.Token
}

// describeCloud tells a client where a cloud's services are. Here, each is the emulator
// or a name that never resolves.
func describeCloud(w http.ResponseWriter, r *http.Request) {
	self := "https://" + r.Host
	answer(w, http.StatusOK, map[string]any{
		"name":                     "relapse",
		"resourceManager":          self,
		"microsoftGraphResourceId": self,
		"authentication": map[string]any{
			"loginEndpoint": self, "audiences": []string{self}, "tenant": "common", "identityProvider": "AAD",
		},
		"suffixes": map[string]string{"storage": "storage.invalid", "keyVaultDns": "vault.invalid"},
	})
}
