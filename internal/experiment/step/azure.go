package step

import (
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azarm "github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/relapse/relapse/internal/azure"
)

// Azure is what the constructor of any Azure SDK client needs, and the names
// of the arm's managed cluster.
type Azure struct {
	Credential        azcore.TokenCredential
	Options           *azarm.ClientOptions
	Subscription      string
	ResourceGroup     string
	Cluster           string
	NodeResourceGroup string
}

// AzureClient returns what Arm.Azure does, as a client for untyped requests.
func AzureClient(a *Arm) (*azure.Client, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.config.World.Azure == nil {
		return nil, errors.New("this arm has no Azure; add azure to the scenario's needs")
	}
	return a.config.World.Azure, nil
}

// Azure fails unless the scenario lists azure under needs.
func (a *Arm) Azure() (Azure, error) {
	c, err := AzureClient(a)
	if err != nil {
		return Azure{}, err
	}
	return Azure{c.Credential, c.Options, c.Subscription, c.ResourceGroup, c.Cluster, c.NodeResourceGroup}, nil
}

// AddAzurePolicy passes the Azure requests of all later steps through p.
func (a *Arm) AddAzurePolicy(p policy.Policy) error {
	c, err := AzureClient(a)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.config.World.Azure = c.With(p)
	return nil
}
