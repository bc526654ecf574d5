# The shell in which examples_test.go runs a page.

# exited GOT WANT
exited() {
	[ "$1" = "$2" ] || { echo "exit code $1, want $2"; exit 1; }
}

# The README's first command would build relapse all over again.
go() {
	[ "$1 $2" = "run ./cmd/relapse" ] && shift 2 && relapse "$@"
}

# open FILE COMMAND... leaves a world open, as another shell would, and waits for its env file.
open() {
	close
	file=$1
	shift
	"$@" &
	world=$!
	until [ -e "$file" ]; do
		kill -0 "$world" || exit
		sleep 0.1
	done
}

# close is Ctrl-C. A second signal would cut the clean-up short.
close() {
	[ "$world" ] || return 0
	[ "$ended_by_page" ] || kill "$world"
	wait "$world"
	code=$? world='' ended_by_page=''
	exited "$code" 130
}
trap '[ -z "$world" ] || { kill "$world"; wait; }' EXIT

# adopt FILE makes a world the reader's own Azure and cluster, whose names fill the placeholders.
adopt() {
	. "$1"
	my_context=$(sed -n 's/^current-context: //p' "$KUBECONFIG")
	my_subscription=$RELAPSE_SUBSCRIPTION my_resource_group=$RELAPSE_RESOURCE_GROUP my_cluster=$RELAPSE_CLUSTER
	unset RELAPSE_RESOURCE_GROUP RELAPSE_CLUSTER
}

# record DIR COUNT REGION... writes the run.json of a night on AKS, where the canary held COUNT times in each region.
record() {
	dir=$1 count=$2 results=
	shift 2
	for region; do
		for seed in $(seq "$count"); do
			results="$results,{\"scenario\": \"nodes-pool-canary\", \"target\": \"aks\", \"region\": \"$region\", \"seed\": $seed, \"verdict\": \"held\"}"
		done
	done
	mkdir -p "$dir"
	echo "{\"format\": 1, \"id\": \"$dir\", \"startedAt\": \"$(date -u +%Y-%m-%dT%H:%M:%SZ)\", \"results\": [${results#,}]}" >"$dir/run.json"
}
