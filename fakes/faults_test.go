package fakes_test

import (
	"testing"

	"github.com/relapse/relapse/fakes"
)

func TestFaultsFromGoAreCheckedAndKept(t *testing.T) {
	azure, err := fakes.NewAzure(fakes.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer azure.Close(t.Context())
	errorOf := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"a delay of no length": errorOf(azure.AddFault(fakes.Fault{Kind: fakes.Delay})),
		"an unknown fault":     errorOf(azure.RemoveFault("7")),
		"a rate above 1":       errorOf(azure.AddLabelLoss(fakes.LabelLoss{Rate: new(33.0)})),
		"an unknown loss":      errorOf(azure.RemoveLabelLoss("7")),
		"an unknown behaviour": errorOf(azure.SetProvider(fakes.Provider{Subnets: "drop"})),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}

	loss, _ := azure.AddLabelLoss(fakes.LabelLoss{Pool: "work"})
	if removed, err := azure.RemoveLabelLoss(loss.ID); err != nil || removed.Pool != "work" {
		t.Errorf("removed %+v, %v", removed, err)
	}
	_, _ = azure.SetProvider(fakes.Provider{Subnets: "regenerate"})
	if now, err := azure.SetProvider(fakes.Provider{}); err != nil || now.Subnets != "regenerate" {
		t.Errorf("the provider is %+v, %v", now, err)
	}
}
