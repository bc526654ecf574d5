package azure

import (
	"errors"
	"testing"
)

func TestWithheld(t *testing.T) {
	refusing := func(status int, problem string) *offline {
		return &offline{answer: answer(status, `{"error": `+problem+`}`)}
	}
	for name, test := range map[string]struct {
		azure *offline
		want  bool
	}{
		"an expired sign-in":    {&offline{refusal: errors.New("AADSTS700082: The refresh token has expired")}, true},
		"an expired token":      {refusing(401, `{"code": "ExpiredAuthenticationToken"}`), true},
		"throttling":            {refusing(429, `{}`), true},
		"a deployment's quota":  {refusing(400, `{"code": "InvalidTemplateDeployment", "details": [{"code": "QuotaExceeded"}]}`), true},
		"compute's quota":       {refusing(409, `{"code": "OperationNotAllowed", "message": "It results in exceeding approved Total Regional Cores quota."}`), true},
		"in its older words":    {refusing(409, `{"code": "OperationNotAllowed", "message": "Operation results in exceeding quota limits of Core."}`), true},
		"a busy pool, so named": {refusing(409, `{"code": "OperationNotAllowed", "message": "There's an in progress operation on 'quota'."}`), false},
		"no refusal":            {&offline{answer: answer(200, `{}`)}, false},
	} {
		if err := test.azure.client(t).CreateGroup(t.Context(), "g", "there"); IsCapacityError(err) != test.want {
			t.Errorf("%s: IsCapacityError(%v) is not %v", name, err, test.want)
		}
	}
}
