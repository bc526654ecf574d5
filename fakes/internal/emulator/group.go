package emulator

import (
	"context"
	"regexp"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"
)

const groupType = "Microsoft.Resources/resourceGroups"

var groupName = regexp.MustCompile(`^[-\pL\pN_.()]{0,89}[-\pL\pN_()]$`)

func (s *Server) groupKind() *kind {
	return &kind{
		name:  groupType,
		model: func() any { return new(armresources.ResourceGroup) },
		put: func(c *call) (reply, error) {
			if !groupName.MatchString(c.name) {
				return reply{}, badRequest("InvalidResourceGroup",
					"The resource group name '%s' must be 1 to 90 letters, digits or '-_.()', and not end in a period.", c.name)
			}
			if c.resource != nil {
				c.keep("managedBy")
			}
			status := s.store(c)
			return c.resource.reply(status), nil
		},
		patch: patchTags,
		reads: map[string]handler{
			"resources": func(c *call) (reply, error) { return s.page(c, c.resource.children, summary) },
		},
		release: s.emptyGroup,
	}
}

// emptyGroup deletes users before what they use. As in Azure, it gives up on
// whatever something outside the group still needs.
func (s *Server) emptyGroup(ctx context.Context, group *resource) error {
	order := []string{interfaceType, scaleSetType, clusterType, diskType, networkType, routeTableType, securityGroupType}
	for _, kind := range order {
		for _, r := range slices.Backward(group.list(kind)) {
			var err error
			if r.kind.needed != nil {
				err = r.kind.needed(r)
			}
			if err == nil {
				err = s.destroy(ctx, r)
			}
			if err != nil {
				e := conflict("ResourceGroupDeletionBlocked", "Deletion of resource group '%s' failed, as '%s' could not be deleted.", group.name, r.id)
				e.Details = []*azureError{asError(err)}
				return e
			}
		}
	}
	return nil
}
