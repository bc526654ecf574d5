package pools

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/relapse/relapse/internal/kube/taint"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Taint is written key=value:Effect, as a pool declares it.
type Taint string

// UnmarshalText refuses what no Node could carry.
func (t *Taint) UnmarshalText(text []byte) error {
	*t = Taint(strings.TrimSpace(string(text)))
	_, err := taint.Parse(string(*t))
	return err
}

func validPair(key, value string) error {
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return fmt.Errorf("key %q: %s", key, problems[0])
	}
	if problems := validation.IsValidLabelValue(value); len(problems) > 0 {
		return fmt.Errorf("value %q: %s", value, problems[0])
	}
	return nil
}

func validLabels(labels map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if err := validPair(key, labels[key]); err != nil {
			return yamlfile.InField("labels", err)
		}
	}
	return nil
}

func validCount(count int) error {
	if count < 0 || count > 1000 {
		return yamlfile.InField("count", errors.New("a pool has from 0 to 1000 nodes"))
	}
	return nil
}

// IDs is a decimal instance id or, so that one param can hold them, several
// with commas between.
type IDs string

// UnmarshalText accepts no ids too.
func (i *IDs) UnmarshalText(text []byte) error {
	*i = IDs(text)
	_, err := numbers(*i)
	return err
}

func numbers(lists ...IDs) ([]int, error) {
	var ids []int
	for _, list := range lists {
		for _, item := range items(string(list)) {
			id, err := strconv.Atoi(item)
			// The end of a Node's name is base 36: 000010 is instance 36.
			if err != nil || id < 0 || strconv.Itoa(id) != item {
				return nil, fmt.Errorf("%q is not a decimal instance id, such as 10 for the Node that ends in 00000a", item)
			}
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// Chances is a probability for each region, as in "swedencentral=0.33,eastus2=0.05".
// One without a region is for all the others.
type Chances string

// UnmarshalText accepts no chances too.
func (c *Chances) UnmarshalText(text []byte) error {
	*c = Chances(text)
	_, err := c.in("")
	return err
}

func (c Chances) in(region string) (float64, error) {
	byRegion := map[string]float64{}
	for _, item := range items(string(c)) {
		name, number, named := strings.Cut(item, "=")
		if !named {
			name, number = "", item
		}
		name = strings.ToLower(strings.TrimSpace(name))
		chance, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if inRange := chance >= 0 && chance <= 1; err != nil || !inRange || named && name == "" {
			return 0, fmt.Errorf("%q is not a chance from 0 to 1; write one such as swedencentral=0.33", item)
		}
		if _, twice := byRegion[name]; twice {
			return 0, fmt.Errorf("%q gives a region its second chance; keep one", item)
		}
		byRegion[name] = chance
	}
	if chance, ok := byRegion[strings.ToLower(region)]; ok {
		return chance, nil
	}
	return byRegion[""], nil
}

func items(list string) []string {
	var found []string
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			found = append(found, item)
		}
	}
	return found
}
