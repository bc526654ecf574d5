package report

import (
	_ "embed"
	"html/template"
	"io"
	"strings"

	"github.com/relapse/relapse/internal/text/plaintext"
)

//go:embed page.html
var pageSource string

func (h Hunt) writePage(w io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{"join": strings.Join}).Parse(pageSource)
	if err != nil {
		return err
	}
	h = h.Redacted(plaintext.Clean)
	return page.Execute(w, struct {
		Hunt
		Lists []list
	}{h, h.lists()})
}
