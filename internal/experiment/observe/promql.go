package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/target/world"
)

// queryAnswer is the body of Prometheus' /api/v1/query.
type queryAnswer struct {
	Status, ErrorType, Error string
	Data                     struct {
		ResultType string
		Result     json.RawMessage
	}
}

type series struct {
	Metric map[string]string
	// Value is the time, and the number as text.
	Value [2]any
}

func (s Selection) askPrometheus(ctx context.Context, scope world.Scope) ([]unstructured.Unstructured, error) {
	address, err := url.Parse(s.URL)
	if err != nil {
		return nil, err
	}
	address = address.JoinPath("/api/v1/query")
	address.Path = "/" + strings.TrimPrefix(address.Path, "/")
	query := address.Query()
	query.Set("query", s.PromQL)
	address.RawQuery = query.Encode()
	got, err := s.get(ctx, scope, address)
	var answer queryAnswer
	switch {
	case err != nil:
		return nil, err
	case got.silence != nil:
		return nil, unanswered{got.silence}
	case got.body.tooLong:
		return nil, unanswered{fmt.Errorf("the answer has more than %d MiB; narrow the query", maxText>>20)}
	case json.Unmarshal(got.body.data, &answer) != nil || answer.Status == "":
		return nil, unanswered{fmt.Errorf("%s answered %d %s, and not as Prometheus does", address.Host, got.status, http.StatusText(got.status))}
	case answer.ErrorType == "bad_data":
		return nil, errors.New("the query is refused: " + answer.Error)
	case answer.Status != "success":
		return nil, unanswered{errors.New(cmp.Or(answer.Error, answer.Status))}
	}
	return answer.objects()
}

func (a queryAnswer) objects() (items []unstructured.Unstructured, err error) {
	var all []series
	switch a.Data.ResultType {
	case "vector":
		err = json.Unmarshal(a.Data.Result, &all)
	case "scalar":
		all = make([]series, 1)
		err = json.Unmarshal(a.Data.Result, &all[0].Value)
	default:
		return nil, fmt.Errorf("the query gives a %s; it must give one number for each series, as rate(x[1m]) does", a.Data.ResultType)
	}
	if err != nil {
		return nil, unanswered{err}
	}
	slices.SortFunc(all, func(a, b series) int { return strings.Compare(a.String(), b.String()) })
	for _, s := range all {
		items = append(items, unstructured.Unstructured{Object: s.object()})
	}
	return items, nil
}

// String reads up{job="web"}.
func (s series) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s.Metric)) {
		if name != "__name__" {
			pairs = append(pairs, fmt.Sprintf("%s=%q", name, s.Metric[name]))
		}
	}
	return s.Metric["__name__"] + "{" + strings.Join(pairs, ",") + "}"
}

func (s series) object() judge.Object {
	labels := judge.Object{}
	for name, value := range s.Metric {
		labels[name] = value
	}
	// NaN and the infinities stay text: JSON has no such numbers, and a check that
	// orders 0/0 against a limit should be blind.
	value := s.Value[1]
	if number, err := strconv.ParseFloat(fmt.Sprint(value), 64); err == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
		value = number
	}
	return judge.Object{"name": s.String(), "labels": labels, "value": value}
}
