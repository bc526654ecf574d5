package reports_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/relapse/relapse/internal/testenv/runtest"
	"github.com/relapse/relapse/reports"
)

type tab struct {
	*testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1200, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.WSURLReadTimeout(2*time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	tab{t, ctx}.do()
	return ctx
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b tab) open(run reports.Run) {
	b.Helper()
	b.do(chromedp.Navigate("file://" + filepath.Join(write(b.T, run).dir, "report.html")))
}

func (b tab) eval(script string) string {
	b.Helper()
	got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		b.Fatal(err)
	}
	return got
}

func (b tab) expect(script, want string) {
	b.Helper()
	if got := b.eval(script); got != want {
		b.Errorf("%.200s\ngives %.500q, want %q", script, got, want)
	}
}

// lowContrast lists the text that is under WCAG's 4.5 to 1 against its background.
const lowContrast = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
	const luminance = color => {
		canvas.fillStyle = color;
		canvas.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => (v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const background = e => (c => c == 'rgba(0, 0, 0, 0)' ? background(e.parentElement) : c)(getComputedStyle(e).backgroundColor);
	return [...document.querySelectorAll('body *:not(title)')].filter(e => [...e.childNodes].some(n => n.nodeType == Node.TEXT_NODE && n.data.trim())).filter(e => {
		const ratio = luminance(getComputedStyle(e)[e instanceof SVGElement ? 'fill' : 'color']) / luminance(background(e));
		return Math.max(ratio, 1 / ratio) < 4.5;
	}).map(e => e.textContent);
})()`

func TestPageInChromium(t *testing.T) {
	ctx := startBrowser(t)
	var mu sync.Mutex
	var requests []string
	if err := chromedp.Listen(ctx, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok {
			mu.Lock()
			defer mu.Unlock()
			requests = append(requests, e.Request.URL)
		}
	}); err != nil {
		t.Fatal(err)
	}
	night := runtest.Night("a", 1, 180)
	for _, verdict := range []reports.Verdict{reports.Error, reports.Inconclusive, reports.Skipped} {
		night.Results = append(night.Results, runtest.Result("with-"+string(verdict), "uksouth", 0, verdict))
	}

	t.Run("colour is never the only signal", func(t *testing.T) {
		b := tab{t, ctx}
		b.open(night)
		b.expect(`[...document.querySelectorAll('.heatmap td')].filter(td => !/held|regressed|error|inconclusive|skipped|not run/.test(td.innerText)).length`, "0")
		b.expect(`document.querySelector('.outlier').innerText.includes('worse than the rest')`, "true")
		b.expect(`[...document.querySelectorAll('.result[open]')[0].querySelectorAll('.series path')].map(p => getComputedStyle(p).strokeDasharray == 'none')`, "false,true")
		b.expect(`[...document.querySelectorAll('use, a[href^="#"]')].filter(e => !document.querySelector(e.getAttribute('href'))).length`, "0")
	})
	t.Run("the keyboard reaches a result", func(t *testing.T) {
		b := tab{t, ctx}
		b.open(night)
		for range 3 { // the map, the scenario, and its first region, which held
			b.do(chromedp.KeyEvent(kb.Tab))
		}
		b.expect(`getComputedStyle(document.activeElement).outlineStyle`, "solid")
		const result = `document.querySelector(document.querySelector('.heatmap td a').hash).parentElement`
		b.expect(result+`.open`, "false")
		b.do(chromedp.KeyEvent(kb.Enter), chromedp.WaitVisible(chromedp.CSS(`:target .timeline`)))
		b.expect(result+`.querySelector('summary').innerText.includes('eastus') && `+result+`.open`, "true")
	})
	t.Run("light and dark are legible", func(t *testing.T) {
		b := tab{t, ctx}
		b.open(night)
		backgrounds := map[string]bool{}
		for _, scheme := range []string{"light", "dark"} {
			features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
			if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
				t.Fatal(err)
			}
			backgrounds[b.eval(`getComputedStyle(document.body).backgroundColor`)] = true
			b.expect(lowContrast, "")
		}
		if len(backgrounds) != 2 {
			t.Errorf("both have the background %v", backgrounds)
		}
	})
	t.Run("hostile text stays text, and fits a phone", func(t *testing.T) {
		b := tab{t, ctx}
		b.do(chromedp.EmulateViewport(390, 800))
		b.open(hostileRun())
		b.expect(`document.querySelectorAll('script, img').length`, "0")
		b.expect(`document.querySelector('.heatmap tbody a').textContent.trim()`, "scenario-00"+hostile)
		b.expect(`document.documentElement.scrollWidth <= innerWidth`, "true")
	})

	mu.Lock()
	defer mu.Unlock()
	if len(requests) == 0 {
		t.Error("not even the page's own request was seen")
	}
	for _, url := range requests {
		if !strings.HasPrefix(url, "file://") || !strings.HasSuffix(url, "/report.html") {
			t.Errorf("the page asked for %s", url)
		}
	}
}
