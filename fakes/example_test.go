package fakes_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"

	"github.com/relapse/relapse/fakes"
)

func ExampleAzure_AddFault() {
	ctx := context.Background()
	azure, err := fakes.NewAzure(fakes.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer azure.Close(ctx)
	groups, err := armresources.NewResourceGroupsClient(azure.Subscription(), azure.Credential(), azure.ClientOptions())
	if err != nil {
		log.Fatal(err)
	}
	fault, err := azure.AddFault(fakes.Fault{Kind: fakes.Fail, Operation: "*/write", Status: http.StatusForbidden, Code: "AuthorizationFailed"})
	if err != nil {
		log.Fatal(err)
	}

	group := armresources.ResourceGroup{Location: new("uksouth")}
	_, err = groups.CreateOrUpdate(ctx, "platform", group, nil)
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		fmt.Println("with the fault:", refusal.ErrorCode)
	}

	if fault, err = azure.RemoveFault(fault.ID); err != nil {
		log.Fatal(err)
	}
	_, err = groups.CreateOrUpdate(ctx, "platform", group, nil)
	fmt.Println("hits:", fault.Hits)
	fmt.Println("without it:", err)
	// Output:
	// with the fault: AuthorizationFailed
	// hits: 1
	// without it: <nil>
}
