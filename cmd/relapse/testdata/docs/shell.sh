# The shell in which examples_test.go runs a page.

# exited GOT WANT
exited() {
	[ "$1" = "$2" ] && return
	[ ! -e printed ] || cat printed
	echo "exit code $1, want $2"
	exit 1
}

# save FILE TEXT
save() {
	mkdir -p "$(dirname "$1")" && printf %s "$2" >"$1" || exit
}

# shows TEXT compares the file "printed" with the page's text. Times may differ, and a line "..." stands for any lines.
shows() {
	printf '%s\n' "$1" | awk '
		{ gsub(/[0-9][0-9.hm]*s/, "TIME") }
		NR == FNR { want[++wanted] = $0; next }
		want[seen + 1] == "..." { seen++; skipping = 1 }
		seen < wanted && $0 == want[seen + 1] { seen++; skipping = 0; next }
		!skipping { differs = 1 }
		END { exit differs || seen + (want[seen + 1] == "...") < wanted }
	' - printed && rm printed && return
	printf 'the page shows:\n%s\nbut the command printed:\n' "$1"
	cat printed
	exit 1
}

# The test has built relapse already, and must not install it.
go() {
	case $* in
	install*" ./cmd/relapse") ;;
	*) command go "$@" ;;
	esac
}

# Without the env file's configuration, az would send telemetry and look for updates.
az() {
	: "${AZURE_CONFIG_DIR:?the page runs az before it reads an env file}"
	command az "$@"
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
