package shared

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/readiness"
)

type right = authorizationv1.ResourceAttributes

// rightsToWrite are those that an arm needs which changes something: its namespace, and the lease.
func rightsToWrite() []right {
	return append([]right{
		{Verb: "get", Resource: "namespaces"}, {Verb: "create", Resource: "namespaces"}, {Verb: "delete", Resource: "namespaces"},
	}, rightsToLease()...)
}

func rightsToLease() []right {
	const leases = "coordination.k8s.io"
	return []right{
		{Verb: "create", Group: leases, Resource: "leases", Namespace: metav1.NamespaceDefault},
		{Verb: "get", Group: leases, Resource: "leases", Namespace: metav1.NamespaceDefault, Name: leaseName},
		{Verb: "patch", Group: leases, Resource: "leases", Namespace: metav1.NamespaceDefault, Name: leaseName},
		{Verb: "delete", Group: leases, Resource: "leases", Namespace: metav1.NamespaceDefault, Name: leaseName},
	}
}

// checkRightsToRun stops a run only for want of the lease, since an arm may need no namespace.
func checkRightsToRun(ctx context.Context, c *kube.Client) readiness.Report {
	finding := CheckKubeRights(ctx, c, true)
	if finding.State == readiness.Stops && checkRights(ctx, c, rightsToLease(), "runner", "").State != readiness.Stops {
		finding.State = readiness.Likely
	}
	return readiness.Report{finding}
}

// CheckKubeRights asks the API server what relapse's own work needs. The reviews are not stored.
// The kinds that a scenario uses are left to the scenario.
func CheckKubeRights(ctx context.Context, c *kube.Client, writes bool) readiness.Finding {
	if writes {
		return checkRights(ctx, c, rightsToWrite(), "runner", "for namespaces and the lease")
	}
	return checkRights(ctx, c, []right{{Verb: "list", Resource: "nodes"}, {Verb: "watch", Resource: "nodes"}}, "reader", "to watch nodes")
}

func checkRights(ctx context.Context, c *kube.Client, rights []right, manifest, enough string) readiness.Finding {
	const subject = "rights in the cluster"
	var missing []string
	for _, r := range rights {
		review, err := c.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &r}}, metav1.CreateOptions{})
		if err != nil {
			return readiness.Unknown(subject, err)
		}
		if !review.Status.Allowed {
			missing = append(missing, r.Verb+" "+r.Resource)
		}
	}
	if len(missing) == 0 {
		return readiness.Fine(subject, "enough %s", enough)
	}
	return readiness.Finding{
		State: readiness.Stops, Subject: subject,
		Seen: "this user is forbidden to " + strings.Join(missing, ", "), Mend: fmt.Sprintf("bind it to the roles of docs/rbac/%s.yaml", manifest),
	}
}

// CheckCluster reaches a cluster, and then checks the rights in it.
func CheckCluster(ctx context.Context, c *kube.Client, writes bool) (Survey, readiness.Report) {
	survey, err := Look(ctx, c)
	if err != nil {
		return survey, readiness.Report{{State: readiness.Stops, Subject: "API server", Seen: err.Error(),
			Mend: "check that the cluster is running and in reach, and that its credentials have not expired"}}
	}
	return survey, readiness.Report{readiness.Fine("API server", "%s at %s", survey.Version, c.Config.Host), CheckKubeRights(ctx, c, writes)}
}
