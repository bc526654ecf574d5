package emulator

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A size such as Standard_D16ps_v5 is a family, a number, feature letters and a generation.
var sizeForm = regexp.MustCompile(`^(?:standard|basic)_([a-z]+)(\d+)(?:-\d+)?([a-z]*)(?:_.*?)??(?:_v(\d+))?$`)

type vmSize struct {
	family, features   string
	number, generation int
}

func parseSize(name string) vmSize {
	match := sizeForm.FindStringSubmatch(strings.ToLower(name))
	if match == nil {
		return vmSize{}
	}
	number, _ := strconv.Atoi(match[2])
	generation, _ := strconv.Atoi(match[4])
	return vmSize{family: match[1], number: number, features: match[3], generation: generation}
}

// ranked says that the number is a rank and not a count of cores. 11 is the rank after 1.
func (size vmSize) ranked() bool {
	return (size.family == "d" || size.family == "ds") && size.generation <= 2 && size.features == ""
}

// maxDataDisks follows the rule of the general-purpose families: two disks a core, from 4 to 32.
func maxDataDisks(name string) int {
	size := parseSize(name)
	if size.ranked() {
		rank := size.number
		if rank > 10 {
			rank -= 9
		}
		return 2 << min(rank, 5)
	}
	return min(max(2*size.number, 4), 32)
}

func vcpus(name string) int {
	if size := parseSize(name); !size.ranked() {
		return max(size.number, 1)
	}
	return maxDataDisks(name) / 4
}

// family is the name of a size's quota, such as standardDDSv5Family.
func family(name string) string {
	size, generation := parseSize(name), ""
	if size.generation > 1 {
		generation = fmt.Sprint("v", size.generation)
	}
	return "standard" + strings.ToUpper(size.family+size.features) + generation + "Family"
}

// listedSizes are those that a region is said to have, family by family. Others are accepted too.
func listedSizes() (sizes []string) {
	for _, series := range []string{"D%ds_v3", "D%ds_v4", "D%ds_v5", "D%dds_v5", "D%das_v5", "D%dads_v5", "D%dps_v5", "D%ds_v6", "D%dds_v6", "E%ds_v5", "F%ds_v2"} {
		for _, cores := range []int{2, 4, 8, 16, 32, 64} {
			sizes = append(sizes, fmt.Sprintf("Standard_"+series, cores))
		}
	}
	return append(sizes, "Standard_DS2_v2", "Standard_DS3_v2")
}

func architecture(name string) string {
	if strings.Contains(parseSize(name).features, "p") {
		return "arm64"
	}
	return "amd64"
}

func storageTier(name string) string {
	if size := parseSize(name); strings.Contains(size.features, "s") || strings.HasSuffix(size.family, "s") {
		return "Premium_LRS"
	}
	return "Standard_LRS"
}
