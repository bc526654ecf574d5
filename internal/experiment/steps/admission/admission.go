// Package admission holds the steps that serve, disturb and remove admission
// webhooks. The API server really calls them, over TLS.
package admission

import "github.com/relapse/relapse/internal/experiment/step"

// Kinds returns the steps of this family.
func Kinds() step.Kinds {
	return step.Kinds{
		"serveWebhook":   &ServeWebhook{},
		"stopWebhook":    &StopWebhook{},
		"slowWebhook":    &SlowWebhook{},
		"restoreWebhook": &RestoreWebhook{},
		"removeWebhook":  &RemoveWebhook{},
	}
}
