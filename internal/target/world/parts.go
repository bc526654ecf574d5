package world

// The components that a target brings beside the control plane. They are real on
// AKS, and models where relapse stands in for it.
const (
	AzurePart       = "azure"
	NodesPart       = "nodes"
	NodeWebhookPart = "aks-node-webhook"
)

// HostedParts lists those components.
func HostedParts() []string { return []string{AzurePart, NodesPart, NodeWebhookPart} }
