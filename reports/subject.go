package reports

import "strings"

// model names the result's subject if that is a model, and is empty otherwise.
func (r *Result) model() string {
	if r.Subject == nil || r.Subject.Real {
		return ""
	}
	return r.Subject.Name
}

// tallyBySubject counts apart the results with a real subject, with a model, and with none.
func tallyBySubject(results []Result) (onReal, onModel, unnamed tally) {
	for i := range results {
		switch r := &results[i]; {
		case r.Subject == nil:
			*unnamed.of(r.Verdict)++
		case r.Subject.Real:
			*onReal.of(r.Verdict)++
		default:
			*onModel.of(r.Verdict)++
		}
	}
	return onReal, onModel, unnamed
}

// counts reads "1 regressed, 3 held on a real subject; 2 held on a model". A pass
// on a model says nothing of software that anyone runs, so the two are never added up.
func counts(results []Result) string {
	onReal, onModel, unnamed := tallyBySubject(results)
	if onModel == (tally{}) {
		return tallyOf(results).String()
	}
	var parts []string
	for i, t := range []tally{onReal, onModel, unnamed} {
		if t != (tally{}) {
			parts = append(parts, t.String()+[]string{" on a real subject", " on a model", " with no subject named"}[i])
		}
	}
	return strings.Join(parts, "; ")
}

// modelTag is what follows a verdict line whose subject is a model.
func (r *Result) modelTag(escape func(string) string) string {
	if r.model() == "" {
		return ""
	}
	return "  " + escape("[model: "+r.model()+"]")
}
