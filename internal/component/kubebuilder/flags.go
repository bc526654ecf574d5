package kubebuilder

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/text/nested"
)

// mainPackage is what the source of a manager shows. Reading it spares a build,
// and running a program whose defaults are unknown.
type mainPackage struct {
	flags                                   []string
	makesManager, hasProbes, securesMetrics bool
	// webhookPort is a number that the source gives to a field Port.
	webhookPort int
}

var declaresFlag = regexp.MustCompile(`^(String|Bool|Int|Int32|Int64|Uint|Uint16)(Var)?P?$`)

func readMain(dir string) (m mainPackage) {
	entries, _ := os.ReadDir(dir) // the folder is known to hold a package
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			// A file with a mistake gives what could be parsed. The build reports it.
			if file, _ := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, 0); file != nil {
				ast.Inspect(file, m.visit)
			}
		}
	}
	return m
}

func (m *mainPackage) visit(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.CallExpr:
		function, ok := node.Fun.(*ast.SelectorExpr)
		if !ok {
			break
		}
		name := function.Sel.Name
		m.makesManager = m.makesManager || name == "NewManager"
		m.hasProbes = m.hasProbes || name == "AddReadyzCheck" || name == "AddHealthzCheck"
		// A flag has a name, a default and a usage, after its variable if it has one.
		if match := declaresFlag.FindStringSubmatch(name); match != nil && len(node.Args) >= 3 {
			if flag, err := strconv.Unquote(literal(node.Args[min(len(match[2]), 1)])); err == nil {
				m.flags = append(m.flags, flag)
			}
		}
	case *ast.KeyValueExpr:
		key, _ := node.Key.(*ast.Ident)
		m.securesMetrics = m.securesMetrics || key.String() == "SecureServing"
		if number, err := strconv.Atoi(literal(node.Value)); err == nil && key.String() == "Port" {
			m.webhookPort = number
		}
	}
	return true
}

func literal(expression ast.Expr) string {
	if basic, ok := expression.(*ast.BasicLit); ok {
		return basic.Value
	}
	return ""
}

// chooseArgs moves every listener that it can to a port of the arm's own, on loopback.
func (p *Project) chooseArgs(m mainPackage) {
	set := func(value string, names ...string) bool {
		i := slices.IndexFunc(names, func(name string) bool { return slices.Contains(m.flags, name) })
		if i >= 0 {
			p.Args = append(p.Args, "--"+names[i]+"="+value)
		}
		return i >= 0
	}
	set("false", "leader-elect", "enable-leader-election")
	health, metrics := "0", "0"
	if m.hasProbes {
		health = "127.0.0.1:${{ ports.health }}"
	}
	if set("false", "metrics-secure") || !m.securesMetrics {
		metrics = "127.0.0.1:${{ ports.metrics }}"
	}
	set(metrics, "metrics-bind-address", "metrics-addr")
	set(health, "health-probe-bind-address", "health-addr")
	if !p.hasWebhooks() {
		return
	}
	set("${{ certDir }}", "webhook-cert-path", "webhook-cert-dir", "cert-dir")
	set("${{ host }}", "webhook-host")
	if !set("${{ ports.webhook }}", "webhook-port") {
		p.WebhookPort = cmp.Or(m.webhookPort, component.DefaultWebhookPort)
	}
}

func (p *Project) hasWebhooks() bool {
	for _, crd := range p.ofKind("CustomResourceDefinition") {
		if nested.Text(crd.Object, "spec", "conversion", "strategy") == "Webhook" {
			return true
		}
	}
	return len(p.ofKind(webhookKinds()...)) > 0
}
