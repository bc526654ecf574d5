package harness

import (
	"errors"
	"fmt"

	"github.com/relapse/relapse/internal/experiment/scenario"
)

// FromFlags prepares a run of the scenarios that args name. flags are those of
// `relapse run`, and win over the RELAPSE_* variables.
func FromFlags(library scenario.Library, flags, args []string) (*Settings, Work, error) {
	s, set := Defaults()
	set.Usage = func() {}
	if err := set.Parse(flags); err != nil {
		return nil, Work{}, err
	}
	if set.NArg() > 0 {
		return nil, Work{}, fmt.Errorf("%q is among the flags, and is not one", set.Arg(0))
	}
	if err := s.ReadEnvironment(set); err != nil {
		return nil, Work{}, err
	}
	if s.DryRun {
		return nil, Work{}, errors.New("--dry-run or RELAPSE_DRY_RUN is set, and only relapse run can make a dry run")
	}
	list, err := library.Find(args...)
	if err != nil {
		return nil, Work{}, err
	}
	work, err := s.Prepare(list)
	return s, work, err
}
