package emulator

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/relapse/relapse/fakes/internal/doc"
)

// azureError is an error as ARM reports it.
type azureError struct {
	Code    string        `json:"code"`
	Message string        `json:"message"`
	Target  string        `json:"target,omitempty"`
	Details []*azureError `json:"details,omitzero"`

	status int
	header http.Header
	// flat leaves out the "error" envelope, as AKS does.
	flat bool
}

func (e *azureError) Error() string { return e.Code + ": " + e.Message }

func (e *azureError) reply() reply {
	if e.flat {
		return reply{e.status, e.header, doc.Object{"code": e.Code, "message": e.Message, "subcode": "", "details": e.Details}}
	}
	return reply{e.status, e.header, doc.Object{"error": e}}
}

func asError(err error) *azureError {
	if known, is := errors.AsType[*azureError](err); is {
		return known
	}
	return refuse(http.StatusInternalServerError, "InternalOperationError", "%v", err)
}

func refuse(status int, code, format string, args ...any) *azureError {
	return &azureError{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func badRequest(code, format string, args ...any) *azureError {
	return refuse(http.StatusBadRequest, code, format, args...)
}

func conflict(code, format string, args ...any) *azureError {
	return refuse(http.StatusConflict, code, format, args...)
}

func invalidParameter(target, format string, args ...any) *azureError {
	e := badRequest("InvalidParameter", format, args...)
	e.Target = target
	return e
}

func notImplemented(format string, args ...any) *azureError {
	return refuse(http.StatusNotImplemented, "NotImplemented", "Not implemented by the relapse emulator: %s.", fmt.Sprintf(format, args...))
}

func unauthorized(r *http.Request) *azureError {
	e := refuse(http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is invalid.")
	if r.Header.Get("Authorization") == "" {
		e.Code, e.Message = "AuthenticationFailed", "Authentication failed. The 'Authorization' header is missing."
	}
	e.header = http.Header{"Www-Authenticate": {`Bearer error="invalid_token"`}}
	return e
}

// notFound differs by level: ARM answers for groups and top-level resources, and a provider for the rest.
func notFound(k *kind, parent *resource, name string) *azureError {
	switch {
	case k.name == groupType:
		return refuse(http.StatusNotFound, "ResourceGroupNotFound", "Resource group '%s' could not be found.", name)
	case k.topLevel():
		return refuse(http.StatusNotFound, "ResourceNotFound",
			"The Resource '%s/%s' under resource group '%s' was not found. For more details please go to https://aka.ms/ARMResourceNotFoundFix",
			k.name, name, parent.name)
	}
	e := refuse(http.StatusNotFound, "NotFound", "Resource %s not found.", k.id(parent, name))
	e.Details, e.flat = []*azureError{}, k.provider() == aksProvider
	return e
}
