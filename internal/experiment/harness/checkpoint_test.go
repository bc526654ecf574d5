package harness

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestEveryResultIsSavedAndASlowSaveIsNotRepeatedForEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c checkpoints
		var results, saved, saves int
		save := func() {
			saved, saves = results, saves+1
			time.Sleep(time.Second)
		}
		add := func(n int) {
			for range n {
				results++
				c.request(save)
			}
		}
		if add(1); saved != 1 {
			t.Errorf("the first result was not saved at once")
		}
		add(99)
		time.Sleep(21500 * time.Millisecond)
		c.mu.Lock()
		if saved != 100 || saves != 2 {
			t.Errorf("%d results were saved in %d saves", saved, saves)
		}
		c.mu.Unlock()
		add(1)
		if c.close(save); saved != 101 {
			t.Errorf("close left %d saved", saved)
		}
	})
}
