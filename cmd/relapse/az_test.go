package main

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/reports"
)

// watchedAz is watchedProxy, and skips without az.
func watchedAz(t *testing.T) (env []string, hosts func() []string) {
	if _, err := exec.LookPath("az"); err != nil {
		t.Skip("az is not installed")
	}
	return watchedProxy(t)
}

// watchedProxy returns variables that send a program's traffic through a proxy, and a
// function that lists where that was bound. The proxy lets through only what stays on loopback.
func watchedProxy(t *testing.T) (env []string, hosts func() []string) {
	var mu sync.Mutex
	seen := map[string]bool{}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		seen[r.Host] = true
		mu.Unlock()
		if r.Method != http.MethodConnect || !strings.HasPrefix(r.Host, "127.0.0.1:") {
			t.Errorf("a program tried to reach %s", r.Host)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		tunnel(w, r.Host)
	}))
	t.Cleanup(proxy.Close)
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		env = append(env, name+"="+proxy.URL)
	}
	return append(env, "no_proxy=", "NO_PROXY="), func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(maps.Keys(seen))
	}
}

func tunnel(w http.ResponseWriter, host string) {
	server, err := net.Dial("tcp", host)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(server, client); server.Close() }()
	_, _ = io.Copy(client, server)
}

// startUp runs relapse up until the test ends, and returns its env file.
func startUp(t *testing.T) string {
	file := filepath.Join(t.TempDir(), "env")
	var printed bytes.Buffer
	up := exec.CommandContext(t.Context(), "relapse", "up", "--env-file", file)
	up.Dir, up.Stdout, up.Stderr = filepath.Dir(file), &printed, &printed
	up.Cancel, up.WaitDelay = func() error { return up.Process.Signal(os.Interrupt) }, time.Minute
	if err := up.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() { _ = up.Wait(); close(ended) }()
	t.Cleanup(func() { <-ended })
	for {
		if _, err := os.Stat(file); err == nil {
			return file
		}
		select {
		case <-ended:
			t.Fatalf("relapse up ended early:\n%s", &printed)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func TestAzRunsTheCommandsOfTheIncidentReports(t *testing.T) {
	proxy, hosts := watchedAz(t)
	envFile, home := startUp(t), t.TempDir()
	shell := func(script string) string {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, "sh", "-ec", `. "$0"; `+script, envFile)
		cmd.Dir, cmd.Stderr = home, &stderr
		cmd.Env = append(append(os.Environ(), proxy...), "HOME="+home, "AZURE_CORE_OUTPUT=tsv")
		start := time.Now()
		out, err := cmd.Output()
		t.Logf("%.1fs %s", time.Since(start).Seconds(), script)
		if err != nil {
			t.Errorf("%s: %v\n%s", script, err, &stderr)
		}
		return strings.Join(strings.Fields(string(out)), " ")
	}
	expect := func(want, script string) {
		t.Helper()
		if got := shell(script); got != want {
			t.Errorf("%s\nprinted %q, want %q", script, got, want)
		}
	}

	const cluster, nodeGroup = ` -g "$RELAPSE_RESOURCE_GROUP" -n shop`, ` -g shop-nodes`
	const pools = ` -g "$RELAPSE_RESOURCE_GROUP" --cluster-name shop`
	expect("Succeeded", `az aks create --node-count 1 --no-ssh-key --node-resource-group shop-nodes --query provisioningState`+cluster)
	expect("2", `az aks scale --node-count 2 --query 'agentPoolProfiles[0].count'`+cluster)
	expect("Succeeded", `az aks nodepool add -n work --node-count 1 --labels role=workload --node-taints workload=true:NoSchedule --query provisioningState`+pools)
	expect("nodepool1 2 work 1", `az aks nodepool list --query '[].[name,count]'`+pools)
	expect("Succeeded shop-nodes", `az aks show --query '[provisioningState,nodeResourceGroup]'`+cluster)
	shell(`az aks get-credentials --file kubeconfig` + cluster)
	node := onlyNode(t, filepath.Join(home, "kubeconfig"), "role=workload")

	set := node[:len(node)-6]
	const rest = `curl -fsS --noproxy '*' --cacert "$RELAPSE_ARM_CA" -H "Authorization: Bearer $RELAPSE_ARM_TOKEN" "$RELAPSE_ARM_ENDPOINT"`
	disk := shell(`az disk create -n data --size-gb 4 --query id` + nodeGroup)
	shell(`az vmss disk attach --instance-id 0 --lun 3 --disk ` + disk + ` --vmss-name ` + set + nodeGroup)
	expect(node+" data", `az vmss list-instances --query '[].[osProfile.computerName,storageProfile.dataDisks[0].name]' -n `+set+nodeGroup)
	shell(`az vmss disk detach --instance-id 0 --lun 3 --vmss-name ` + set + nodeGroup)
	expect("data Unattached", `az disk list --query '[].[name,diskState]'`+nodeGroup)
	shell(`az vmss reimage -n ` + set + nodeGroup)
	expect("1", rest+`/relapse/instances | grep -c '"pool":"work","reimages":1'`)

	network := ` --vnet-name ` + shell(`az network vnet list --query '[0].name'`+nodeGroup) + nodeGroup
	shell(`az network vnet subnet create -n firewall --address-prefixes 10.225.0.0/24` + network)
	expect("aks-subnet firewall", `az network vnet subnet list --query '[].name'`+network)

	// A wrong call is when az would ask Microsoft for advice.
	shell(`! az aks show --no-such-flag`)
	if got, want := hosts(), shell(`echo "${RELAPSE_ARM_ENDPOINT#https://}"`); !slices.Equal(got, []string{want}) {
		t.Errorf("az reached %v, want %s alone", got, want)
	}
}

func onlyNode(t *testing.T, kubeconfig, selector string) string {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	nodes, err := coreclient.NewForConfigOrDie(config).Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	if err != nil || len(nodes.Items) != 1 {
		t.Fatalf("want one Node with %s, got %v (%v)", selector, nodes, err)
	}
	return nodes.Items[0].Name
}

func TestAzScriptsOnTrialAsTheRemedy(t *testing.T) {
	const findSet = `id=$(az vmss list --query "[?contains(name, '-workloadpool-')].id" -o tsv) && `
	for _, c := range []struct {
		name, remedy, control string
		verdict               reports.Verdict
		reason                string
	}{
		{"one instance", `az rest -m post -u "$id/virtualMachines/1/reimage?api-version=2022-11-01"`, "auto", "held", ""},
		{"the bug in az 2.45", `az vmss reimage -g "$(echo "$id" | cut -d/ -f5)" -n "${id##*/}" --instance-id 1`, "never", "regressed", "the nodes from before the fault stay"},
	} {
		t.Run(c.name, func(t *testing.T) {
			proxy, _ := watchedAz(t)
			if c.verdict == "regressed" && !azIs(t, "2.45.", proxy) {
				t.Skip("only az 2.45 is known to reimage every instance")
			}
			dir := t.TempDir()
			run := exec.CommandContext(t.Context(), "relapse", "run", "nodes-missing-pool-labels", "--set", "lost=1", "--control", c.control,
				"--out", dir, "--remedy", "export "+strings.Join(proxy, " ")+"; "+findSet+c.remedy)
			printed, _ := run.CombinedOutput() // the record has the verdict
			record, err := reports.Read(filepath.Join(dir, "run.json"))
			if err != nil {
				t.Fatalf("%v\n%s", err, printed)
			}
			if got := record.Results[0].Verdict; got != c.verdict || !bytes.Contains(printed, []byte(c.reason)) {
				t.Errorf("the verdict is %s, want %s %q:\n%s", got, c.verdict, c.reason, printed)
			}
		})
	}
}

func azIs(t *testing.T, version string, proxy []string) bool {
	azure, err := fakes.NewAzure(fakes.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer azure.Close(context.Background())
	// Without this configuration az would look for a newer version of itself.
	env, err := azure.ConfigureCLI(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "az", "version", "--query", `"azure-cli"`, "-o", "tsv")
	cmd.Env = slices.Concat(os.Environ(), proxy, env)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("az version: %v", err)
	}
	return strings.HasPrefix(string(out), version)
}
